"""Our edits of a CPU's module between IREE's phases."""

import gc
import subprocess
import sys
import threading

import iree.runtime as rt
import numpy as np
import onnx
import pytest

from support.running import BOTH_DRIVERS, assert_same, compile_and_run, floats, parse, run_ort
from torch_mlir_fixup.backends.iree import preparing
from torch_mlir_fixup.backends.iree.host_code import edit_file
from torch_mlir_fixup.backends.iree.stack import grow_stack_before_waits
from torch_mlir_fixup.backends.iree.tool import run_iree_compile
from torch_mlir_fixup.compiler import compile_model


@pytest.mark.parametrize("flags", [[], ["--iree-opt-const-eval=true"]])
def test_a_kernel_of_constants_runs_with_its_body(flags):
    """IREE runs it when the module loads, or while it compiles."""
    model = parse("""m (float[N,2] x) => (state, z) <float[1,1,1] w = {1}> {
        state = RNN <hidden_size = 1> (w, w, w, x) z = MatMul(x, large)}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(2, 2**13), "large"))
    feeds = [{"x": floats(1, 2)}]
    [got], _ = compile_and_run(model, feeds, BOTH_DRIVERS, iree_flags=flags)
    assert_same(got, run_ort(model, feeds)[0])


@pytest.mark.parametrize("driver", ["local-sync", "local-task"])
def test_the_asynchronous_function_waits_for_one_fence_and_signals_the_other(driver):
    config = rt.Config(driver)
    with compile_model(parse("m (float[N] x) => (y) {y = Neg(x)}")) as compiled:
        module = rt.VmModule.copy_buffer(config.vm_instance, compiled.files()[0].read_bytes())
    context = rt.VmContext(config.vm_instance, [*config.default_vm_modules, module])
    x = rt.asdevicearray(config.device, np.zeros(3, np.float32))._buffer_view
    wait, signal = (rt.HalFence.create_at(config.device.create_semaphore(0), 1) for _ in range(2))

    def fill():
        np.ndarray(3, np.float32, x.map())[:] = 1, 2, 3
        wait.signal()

    arguments, results = rt.VmVariantList(3), rt.VmVariantList(1)
    for argument in (x, wait, signal):
        arguments.push_ref(argument)
    threading.Timer(0.1, fill).start()
    context.invoke(module.lookup_function("m$async"), arguments, results)
    assert signal.wait(timeout=10**10)
    assert np.ndarray(3, np.float32, results.get_as_object(0, rt.HalBufferView).map()).tolist() == [
        -1,
        -2,
        -3,
    ]


def ops_of_the_module(monkeypatch):
    """The next compile fills the list."""
    ops, real = [], preparing.call_kernels

    def call_kernels(program, *others):
        ops.extend(node.op for node in program.functions[0].body.nodes)
        return real(program, *others)

    monkeypatch.setattr(preparing, "call_kernels", call_kernels)
    return ops


def test_the_checks_of_a_size_that_a_reshape_infers_come_before_all_kernels(monkeypatch):
    """A check between kernels makes the host wait for its threads."""
    model = parse("""m (float[B,T,8] x, float[C,U,8] y, float[D,V,8] z) => (sum) <int64[2] rest = {-1, 8}> {
        batch = Shape <end = 1> (y) target = Concat <axis = 0> (batch, rest)
        soft = Softmax(x) moved = Reshape(soft, target) sum = Add(moved, z)}""")
    ops = ops_of_the_module(monkeypatch)
    shapes = [(2, 3, 3, 2), (2, 3, 0, 3), (0, 3, 2, 0), (2, 3, 4, 1), (2, 3, 3, 5), (0, 3, 0, 1)]
    feeds = [{"x": floats(b, t, 8), "y": floats(c, 1, 8), "z": floats(1, v, 8)} for b, t, c, v in shapes]
    for got, wanted in zip(compile_and_run(model, feeds)[0], run_ort(model, feeds), strict=True):
        if isinstance(wanted, str):
            assert isinstance(got, str)
        else:
            assert_same(got, wanted)
    assert "torch.runtime.assert" not in ops[ops.index("onnx.Launch") :]


def test_the_checks_of_a_size_from_the_data_come_together(monkeypatch):
    model = parse("""m (float[N] x, int64[1] length) => (y)
        <int64[2] ones = {1, 1}, float[1,1,3] K = {1, 2, 3}> {
        sizes = Concat <axis = 0> (ones, length) wide = Expand(x, sizes)
        [first] a = Conv(wide, K) b = Conv(a, K) [last] y = Conv(b, K)}""")
    ops = ops_of_the_module(monkeypatch)
    feeds = [{"x": floats(1), "length": np.array([length])} for length in (40, 2, 6)]
    (got, first, last), _ = compile_and_run(model, feeds)
    assert_same(got, run_ort(model, feeds)[0])
    assert ("Conv 'first'" in first, "Conv 'last'" in last) == (True, True)
    behind_the_last_check = ops[::-1][: ops[::-1].index("torch.runtime.assert")]
    assert behind_the_last_check.count("onnx.Launch") >= 3


def test_a_compile_leaves_the_programs_collector_as_it_was():
    before = gc.get_threshold()
    compile_model(parse("m (float[N] x) => (y) {y = Neg(x)}"), format="mlir")
    assert gc.get_threshold() == before


# At the bottom of so many calls it waits twice, and gives 0.
DEEPER = """
util.func private @down_{own}(%depth: i32) -> i32 attributes {{inlining_policy = #util.inline.never}} {{
  %own = arith.constant {own} : i32
  %is_bottom = arith.cmpi eq, %depth, %own : i32
  cf.cond_br %is_bottom, ^wait, ^deeper
^wait:
  %status = util.call @wait() : () -> i32
  util.return %status : i32
^deeper:
  %below = util.call @down_{following}(%depth) : (i32) -> i32
  util.return %below : i32
}}"""
DEEP_WAIT = """
util.func private @wait() -> i32 attributes {inlining_policy = #util.inline.never} {
  %one = arith.constant 1 : i32
  %null = util.null : !hal.fence
  %fence = util.optimization_barrier %null : !hal.fence
  %first = hal.fence.await until([%fence]) timeout_millis(%one) flags("None") : i32
  %index = arith.constant 0 : index
  %device = hal.devices.get %index : !hal.device
  %kept = util.optimization_barrier %device : !hal.device
  %other = hal.fence.create device(%kept : !hal.device) flags("None") : !hal.fence
  hal.fence.signal<%other : !hal.fence>
  %second = hal.fence.await until([%other]) timeout_millis(%one) flags("None") : i32
  %both = arith.ori %first, %second : i32
  util.return %both : i32
}
util.func public @f(%depth: i32) -> i32 {
  %count = util.call @down_0(%depth) : (i32) -> i32
  util.return %count : i32
}
util.func private @down_150(%depth: i32) -> i32 {
  util.return %depth : i32
}""" + "".join(DEEPER.format(own=own, following=own + 1) for own in range(150))
EVERY_DEPTH = """
import sys, iree.runtime as rt
module = rt.load_vm_flatbuffer(open(sys.argv[1], "rb").read(), driver="local-sync")
assert [module.f(depth) for depth in range(150)] == [0] * 150"""


@pytest.mark.parametrize("is_grown", [True, False])
def test_a_wait_at_the_end_of_the_stack_still_fails_unless_it_was_grown(is_grown, tmp_path):
    source, module = tmp_path / "deep.mlir", tmp_path / "deep.vmfb"
    source.write_text(DEEP_WAIT)
    if is_grown:
        edit_file(source, lambda parsed: grow_stack_before_waits(parsed.operation))
    run_iree_compile(["--compile-from=hal", source, "-o", module])
    done = subprocess.run([sys.executable, "-c", EVERY_DEPTH, module], capture_output=True, timeout=60)
    assert (done.returncode == 0) == is_grown, done.stderr
