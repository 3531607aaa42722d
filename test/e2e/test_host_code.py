"""Our edits of a CPU's module between IREE's phases."""

import gc
import threading

import iree.runtime as rt
import numpy as np
import onnx
import pytest

from support.running import BOTH_DRIVERS, assert_same, compile_and_run, floats, parse, run_ort
from torch_mlir_fixup.backends.iree import preparing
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
