"""onnxruntime's interface beyond `run`, and `install`."""

import pickle
import queue
import subprocess
import sys

import iree._runtime_libs.version
import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as their_errors

from library.sessions import ONE, model, python
from torch_mlir_fixup import runtime
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.runtime.capi import onnxruntime_pybind11_state as our_errors

PICKING = "m (float[N] x, int64[1] i) => (float[N] y, float[1] z) {y = Neg(x) z = Gather(x, i)}"
FEED = {"x": np.float32([1, 2, 3]), "i": np.array([2])}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    compile_model(model(PICKING)).save(path := tmp_path_factory.mktemp("module") / "m.vmfb")
    return path


@pytest.fixture(params=["ours", "onnxruntime"])
def side(request, module):
    """The same program runs on both."""
    if request.param == "ours":
        return runtime, runtime.InferenceSession(module)
    return onnxruntime, onnxruntime.InferenceSession(model(PICKING).SerializeToString())


def test_binding(side):
    ort, running = side
    binding, y, z = (
        ort.IOBinding(running),
        np.zeros(3, np.float32),
        ort.OrtValue.ortvalue_from_shape_and_type([1], 1),
    )
    binding.bind_input("x", "cpu", 0, np.float32, [3], FEED["x"].ctypes.data)
    binding.bind_cpu_input("i", FEED["i"])
    binding.bind_ortvalue_output("z", z)
    binding.bind_output("y", "cpu", 0, np.float32, [3], y.ctypes.data)
    running.run_with_iobinding(binding)
    assert (y.tolist(), z.numpy().tolist()) == ([-1, -2, -3], [3])
    assert [value.shape() for value in binding.get_outputs()] == [[1], [3]]
    x = ort.OrtValue.ortvalue_from_numpy(np.float32([0, 0, 0, 0]))
    binding.bind_ortvalue_input("x", x)
    with pytest.raises(RuntimeError):
        running.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    binding.bind_output("y")
    x.update_inplace(np.float32([4, 5, 6, 7]))
    running.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [-4, -5, -6, -7]


def test_values(side):
    ort, running = side
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    [z] = running.run_with_ort_values(["z"], values)
    assert (z.numpy(), z.data_type(), z.element_type(), z.device_name()) == (3, "tensor(float)", 1, "cpu")
    assert z.is_tensor()
    assert np.from_dlpack(z) == running.run(["z"], values)[0] == 3


def test_run_async(module):
    running, answers = runtime.InferenceSession(module), queue.Queue()
    for index, wanted in ((2, [3]), (9, [])):
        running.run_async(["z"], FEED | {"i": np.array([index])}, lambda *answer: answers.put(answer), "mine")
        outputs, user_data, error = answers.get(timeout=60)
        assert (outputs, user_data, "out of range" in error) == (wanted, "mine", not wanted)


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, ONE),
        (["w"], FEED),
        (None, FEED | {"w": ONE["x"]}),
        (None, FEED | {"x": np.ones(3)}),
        (None, FEED | {"i": np.array([0, 0])}),
        (None, FEED | {"i": np.array([9])}),
    ],
)
def test_an_error_is_caught_as_before(module, names, feed):
    with pytest.raises((ValueError, their_errors.InvalidArgument)) as theirs:
        onnxruntime.InferenceSession(model(PICKING).SerializeToString()).run(names, feed)
    with pytest.raises(RunError) as ours:
        runtime.InferenceSession(module).run(names, feed)
    for error in (ours.value, pickle.loads(pickle.dumps(ours.value))):
        assert isinstance(error, theirs.type)
        assert isinstance(error, getattr(our_errors, theirs.typename, ValueError))
        assert (isinstance(error, RunError), str(error)) == (True, str(ours.value))


def test_a_bad_model_is_caught_as_before(tmp_path):
    with pytest.raises(their_errors.NoSuchFile, match="cannot read"):
        runtime.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(their_errors.InvalidProtobuf, match="not a readable"):
        runtime.InferenceSession(b"\xff" * 20)


def test_other_providers_and_keywords_only_warn(module):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        running = runtime.InferenceSession(
            module, providers=[("CUDAExecutionProvider", {})], enable_fallback=0
        )
    assert running.get_provider_options() == {"CPUExecutionProvider": {}}
    with pytest.warns(UserWarning, match="no option 'dim'"):
        assert runtime.InferenceSession(module, dim={"N": 1}).run(["z"], FEED)[0] == 3


def test_the_enums_and_attributes_are_onnxruntimes():
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        theirs = {key: int(value) for key, value in getattr(onnxruntime, name).__members__.items()}
        assert getattr(runtime, name).__members__ == theirs
    for name in ("SessionOptions", "RunOptions"):
        theirs, ours = getattr(onnxruntime, name)(), getattr(runtime, name)()
        for member in dir(theirs):
            if not member.startswith("_") and not callable(value := getattr(theirs, member)):
                assert getattr(ours, member) == getattr(value, "value", value), member


def test_a_runtime_of_another_version_is_named(module, monkeypatch):
    monkeypatch.setattr(iree._runtime_libs.version, "VERSION", "3.1.0")
    with pytest.raises(FixupError, match=r"3\.1\.0 is installed: run `pip install"):
        runtime.InferenceSession(module)


LIBRARY = """import sys, numpy as np, onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
running = ort.InferenceSession(sys.argv[1], options, ort.get_available_providers())
try:
    running.run(None, {"x": np.ones(1, "f"), "i": np.array([9])})
except InvalidArgument:
    print(__name__, ort.IOBinding(running).__module__, *sys.argv[2:])
"""


def test_a_program_runs_with_no_edit(module, tmp_path):
    (tmp_path / "app.py").write_text(LIBRARY)
    for program in (["app.py"], ["-m", "app"]):
        command = [sys.executable, "-m", "torch_mlir_fixup.runtime", *program, module, "--", "-m"]
        printed = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert printed == "__main__ torch_mlir_fixup.runtime.binding -- -m\n"


def test_install_needs_no_onnxruntime(module, tmp_path):
    code = f"""
        for name in [name for name in sys.modules if name.startswith("onnxruntime")]:
            del sys.modules[name]
        sys.modules["onnxruntime"] = None
        runtime.install(fallback=False)
        sys.argv = ["app", {str(module)!r}]
        exec({LIBRARY!r})"""
    assert python(code, tmp_path) == "__main__ torch_mlir_fixup.runtime.binding"
    with pytest.raises(FixupError, match="no option 'fall_back'"):
        runtime.install(fall_back=False)
