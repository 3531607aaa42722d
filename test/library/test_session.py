"""The session beside onnxruntime's."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import iree.runtime
import numpy as np
import onnx
import onnxruntime
import pytest

from support.models import CHECKED, PLAIN_IF
from support.running import floats, parse, session
from torch_mlir_fixup import backend
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.runtime import InferenceSession, processors, results

MIXED = """<ir_version: 10, opset_import: ["": 18], producer_name: "me", model_version: 3, doc_string: "é\\"",
    metadata_props: ["key": "value"]>
    mixed (float[batch,4] x, uint8[?] u, int64 n)
    => (float[batch,4] y, uint8[length] v, bool z, float[batch,4] same) {
    y = Relu(x) v = Add(u, u) z = Greater(n, n) same = Identity(x) }"""
FEED = {"x": floats(3, 4), "u": np.array([100, 3], np.uint8), "n": np.array(2)}
CONTAINERS = """m (seq(float[?]) s, optional(float[2]) o)
    => (seq(float[?]) longer, optional(float[2]) p, bool has) {
    x = Constant <value = float[1] {7}> () longer = SequenceInsert(s, x)
    p = Identity(o) has = OptionalHasElement(o) }"""


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    compile_model(parse(MIXED)).save(path := tmp_path_factory.mktemp("module") / "mixed.vmfb")
    return path


def shown(infos):
    return [(info.name, info.type, info.shape) for info in infos]


def test_it_describes_the_model_as_onnxruntime_does(module):
    ours, theirs = InferenceSession(module), session(parse(MIXED))
    assert shown(ours.get_inputs()) == shown(theirs.get_inputs())
    assert shown(ours.get_outputs()) == shown(theirs.get_outputs())
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)


@pytest.mark.parametrize("names", [None, [], ["v"], ["z", "y", "z"]])
@pytest.mark.parametrize(
    "changed",
    [
        {},
        {"x": floats(0, 4)},
        {"x": floats(4, 3).T},
        {"x": [[1, 2, 3, -4]], "u": [255]},
        {"x": floats(8192, 4)},
    ],
)
def test_it_returns_what_onnxruntime_does(module, names, changed):
    wanted = session(parse(MIXED)).run(names, FEED | changed)
    for got, want in zip(InferenceSession(module).run(names, FEED | changed), wanted, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": FEED["x"], "u": FEED["u"]}, "lacks the input 'n'"),
        (FEED | {"w": 1}, "no input 'w'"),
        (FEED | {"x": np.ones((3, 4))}, "'x' must be float32, and is float64"),
        (FEED | {"u": np.ones(2, np.int8)}, "'u' must be uint8"),
        (FEED | {"x": floats(3, 5)}, "'x' must have the shape"),
        (FEED | {"x": floats(4)}, "'x' must have the shape"),
        (FEED | {"u": [256]}, "'u' is no array of uint8"),
        (FEED | {"n": "2"}, "'n' must be an array of numbers"),
        ([FEED["x"]], "must map the names"),
    ],
)
def test_a_bad_feed_is_named(module, feed, message):
    with pytest.raises(RunError, match=message):
        InferenceSession(module).run(None, feed)


def test_an_unknown_output_is_named(module):
    with pytest.raises(RunError, match="no output 'w'"):
        InferenceSession(module).run(["w"], FEED)


def test_the_call_after_a_failed_check_works():
    checked = InferenceSession(parse(CHECKED))
    for _ in range(2):
        with pytest.raises(RunError, match=r"^If 'r': .* must be true"):
            checked.run(None, {"x": floats(2, 3, 4)})
        assert checked.run(None, {"x": floats(2, 1, 4)})[0].shape == (2, 4)


def test_threads_share_a_session(module):
    shared = InferenceSession(module)

    def is_right(seed):
        x = floats(seed % 7, 4, seed=seed)
        return np.array_equal(shared.run(["y"], FEED | {"x": x})[0], np.maximum(x, 0))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(200)))


def test_an_output_that_is_fed_back_is_lent_and_stays_as_it_was(module, monkeypatch):
    running, lent = InferenceSession(module), []
    [first] = running.run(["y"], FEED | {"x": floats(8192, 4)})
    before, arrays = first.copy(), results.Results.arrays

    def spy(self, returned, device, borrowed):
        lent.extend(borrowed)
        return arrays(self, returned, device, borrowed)

    monkeypatch.setattr(results.Results, "arrays", spy)
    outputs = running.run(["y", "same"], FEED | {"x": first})
    assert lent == [(first.ctypes.data, first.nbytes)]
    del running
    for output in outputs:
        np.testing.assert_array_equal(output, before)
        output += 1
    np.testing.assert_array_equal(first, before)


def test_sequences_and_optionals_are_fed_as_in_onnxruntime():
    model = parse(CONTAINERS, 18)
    ours, theirs = InferenceSession(model), session(model)
    assert shown(ours.get_inputs()) == shown(theirs.get_inputs())
    for feed in ({"s": [floats(2), floats(0)], "o": floats(2)}, {"s": [floats(1), floats(3)]}, {"s": []}):
        np.testing.assert_equal(ours.run(None, feed), theirs.run(None, feed))
    with pytest.raises(RunError, match="'s' is a sequence"):
        ours.run(None, {"s": floats(2)})


def test_onnxruntimes_options_and_providers(module):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    InferenceSession(str(module), options, [("CPUExecutionProvider", {})]).run(
        None, FEED, onnxruntime.RunOptions()
    )
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        InferenceSession(module.read_bytes(), providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    with pytest.raises(FixupError, match="number of threads"):
        InferenceSession(module, threads=-1)
    with pytest.raises(FixupError, match="no option 'dims'"):
        InferenceSession(module, dims={"batch": 1})


def test_a_module_needs_only_numpy_and_irees_runtime(module):
    code = f"""import sys; from torch_mlir_fixup.runtime import InferenceSession
InferenceSession({str(module)!r}); print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"onnx", "onnxruntime", "torch_mlir", "iree.compiler", "rich", "platformdirs"} & set(modules)


def test_a_module_for_another_processor_raises(tmp_path, monkeypatch):
    model = parse(PLAIN_IF)
    newer = ["--iree-llvmcpu-target-triple=x86_64-unknown-linux", "--iree-llvmcpu-target-cpu=diamondrapids"]
    compiled = compile_model(model, iree_flags=newer)
    monkeypatch.setitem(processors.__cpu_features__, "AVX512F", False)
    monkeypatch.setattr(processors, "_linux_features", lambda: {"avx2"})
    monkeypatch.setattr(processors, "machine_kind", lambda: "another")
    monkeypatch.setattr(processors.platform, "machine", lambda: "x86_64")
    with pytest.raises(FixupError, match=r"needs .*avx512f.*egpr"):
        InferenceSession(compiled)
    with pytest.raises(FixupError, match="compiled for aarch64"):
        InferenceSession(compile_model(model, iree_flags=["--iree-llvmcpu-target-triple=aarch64-none-linux"]))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:500], lambda data: b"text"])
def test_a_damaged_module_is_an_error(module, damage, tmp_path):
    (tmp_path / "m.vmfb").write_bytes(damage(module.read_bytes()))
    with pytest.raises(FixupError, match="cannot read"):
        InferenceSession(tmp_path / "m.vmfb")


def test_the_positional_call_works(module):
    function = iree.runtime.load_vm_flatbuffer(module.read_bytes(), driver="local-sync")["mixed"]
    np.testing.assert_array_equal(function(*FEED.values())[0].to_host(), np.maximum(FEED["x"], 0))


def test_a_released_module_opens_with_numbered_names():
    """Commit a9e0cb5 wrote it, for a generic x86-64, of `y = MatMul(x, w)` with an archive that holds `w`."""
    if processors.this_processor().architecture != "x86_64":
        pytest.skip("the module is for x86-64")
    released = InferenceSession(Path(__file__).with_name("released") / "product.vmfb")
    assert [info.name for info in released.get_inputs() + released.get_outputs()] == ["arg0", "result0"]
    [y] = released.run(["result0"], {"arg0": np.ones((2, 10), np.float32)})
    np.testing.assert_array_equal(y, [np.arange(120).reshape(10, 12).sum(0)] * 2)


def test_external_weights_are_found_or_asked_for(tmp_path):
    model = parse("m (float[N,20] x) => (y) {y = MatMul(x, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(w := floats(20, 30), "w"))
    compile_model(model, externalize_params=True, params_scope="mine").save(path := tmp_path / "m.vmfb")
    for running in (InferenceSession(path), InferenceSession(model, externalize_params=True)):
        np.testing.assert_allclose(running.run(None, {"x": floats(2, 20)})[0], floats(2, 20) @ w, atol=1e-4)
    (tmp_path / "m_params.irpa").rename(tmp_path / "other.irpa")
    with pytest.raises(FixupError, match="give it as `parameters`"):
        InferenceSession(path)
    assert InferenceSession(path, parameters=tmp_path / "other.irpa").get_inputs()


def test_the_backend():
    prepared = backend.prepare(parse(PLAIN_IF))
    np.testing.assert_array_equal(prepared.run([np.array(False), floats(3)])["y"], -floats(3))
    [y] = backend.run_node(onnx.helper.make_node("Abs", ["x"], ["y"]), [floats(2)], opset_version=17)
    np.testing.assert_array_equal(y, abs(floats(2)))
    assert (backend.supports_device("CPU"), backend.supports_device("CUDA")) == (True, False)


def test_results_and_errors_outlive_their_session(tmp_path):
    """In a process whose freed memory is overwritten."""
    model = parse("m (float[N] x, int64[K] i) => (y) {y = Gather(x, i)}")
    compile_model(model).save(tmp_path / "m.vmfb")
    program = """if True:
        import pathlib, numpy as np
        from torch_mlir_fixup.errors import RunError
        from torch_mlir_fixup.runtime.module import Module
        kept = []
        for threads in [1, 2] * 20:
            module, x = Module(pathlib.Path("m.vmfb"), threads, insists=True), np.ones(18000, np.float32)
            kept += module.call([x, np.arange(18000)])
            try:
                module.call([x, np.array([0, 18000])])
            except RunError as error:
                kept.append(error)
            kept += module.call([x, np.arange(18000)])
            del module
            kept = kept[-4:]
        print(kept[-1].sum())"""
    environment = os.environ | {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, timeout=60
    )
    assert float(printed) == 18000


@pytest.mark.parametrize("last", ["session", "results", "collector"])
def test_a_session_can_end_right_after_a_call(tmp_path, last):
    """A thread of IREE's lags behind only some calls, so many sessions end. A deadlock is a timeout."""
    model = parse("m (float[N,64] x) => (y) {a = MatMul(x, w) b = Tanh(a) y = MatMul(b, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(64, 64), "w"))
    compile_model(model).save(tmp_path / "m.vmfb")
    program = """if True:
        import gc, pathlib, sys, numpy as np
        from torch_mlir_fixup.runtime.module import Module
        for _ in range(1000):
            module = Module(pathlib.Path("m.vmfb"), 2, insists=True)
            module.owner = module if sys.argv[1] == "collector" else None
            results = module.call([np.ones((64, 64), np.float32)])
            if sys.argv[1] == "results":
                del module, results
            else:
                del results, module
            gc.collect(0)
        print("ended")"""
    printed = subprocess.check_output([sys.executable, "-c", program, last], cwd=tmp_path, timeout=60)
    assert printed == b"ended\n"
