"""Each option that bears on the result is honoured, in our option objects and in onnxruntime's."""

import numpy as np
import onnx
import onnxruntime
import pytest

from library.sessions import ONE, SCALING, model
from torch_mlir_fixup import runtime
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.onnx_io import editing
from torch_mlir_fixup.runtime import InferenceSession
from torch_mlir_fixup.runtime.options import DATA_FOLDER

FIVES = np.full(300, 5, np.float32)
WITH_DEFAULT = "m (float[1] x, float[1] w) => (float[1] y) <float[1] w = {1}> {y = Mul(x, w)}"


@pytest.fixture(params=[runtime, onnxruntime], ids=["ours", "onnxruntime"])
def ort(request):
    return request.param


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("options")


@pytest.fixture(autouse=True)
def cache(shared_cache, monkeypatch):
    """Models that differ only in their options share it, so a key that lacked an option would show."""
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE", str(shared_cache))


@pytest.fixture
def external(save):
    made = model("m (float[1] x) => (y) {y = Mul(x, w)}", w=np.ones(300, np.float32))
    return save(made, save_as_external_data=True, location="w.bin")


def first(source, options=None):
    return InferenceSession(source, options).run(None, ONE)[0][0]


def test_an_initializer_is_replaced(ort):
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(FIVES[:1])
    assert first(model(SCALING), options) == 1
    options.add_initializer("w", value)
    assert first(model(SCALING), options) == 5
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.array([5]))
    options.add_initializer("w", value)
    with pytest.raises(FixupError, match="'w' is float32, and the options replace it by int64"):
        InferenceSession(model(SCALING), options)


def test_external_initializers_replace_their_files(ort, external, monkeypatch):
    monkeypatch.setattr(editing, "_MOST_INLINE_BYTES", 100)
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(FIVES)
    assert first(external, options) == 1
    options.add_external_initializers(["w"], [value])
    assert [first(external, options), first(external.read_bytes(), options)] == [5, 5]
    with pytest.raises(FixupError, match="add_external_initializers"):
        InferenceSession(model(SCALING), options)


def test_external_data_may_come_from_memory_or_another_folder(ort, external, tmp_path):
    options, data = ort.SessionOptions(), FIVES.view(np.uint8)
    options.add_external_initializers_from_files_in_memory(["w.bin"], [data], [data.size])
    assert first(external, options) == 5
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "w.bin").write_bytes((FIVES * 2).tobytes())
    options = ort.SessionOptions()
    options.add_session_config_entry(DATA_FOLDER, str(tmp_path / "other"))
    for source in (external.read_bytes(), external):
        assert first(source, options) == onnxruntime_gives(source, tmp_path / "other")
    assert first(external.read_bytes(), options) == 10


def onnxruntime_gives(source, folder):
    (options := onnxruntime.SessionOptions()).add_session_config_entry(DATA_FOLDER, str(folder))
    return onnxruntime.InferenceSession(source, options).run(None, ONE)[0][0]


def test_free_dimensions_are_fixed_in_a_model_and_in_a_module(ort, tmp_path):
    made = model("m (float[N,M] x) => (y) {y = Neg(x)}")
    made.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    compile_model(made).save(tmp_path / "m.vmfb")
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 2)
    options.add_free_dimension_override_by_denotation("DATA_CHANNEL", 3)
    for running in (InferenceSession(made, options), InferenceSession(tmp_path / "m.vmfb", options)):
        assert running.get_inputs()[0].shape == [2, 3]
        assert running.run(None, {"x": np.ones((2, 3), np.float32)})[0].sum() == -6
        with pytest.raises(RunError, match="must have the shape"):
            running.run(None, {"x": np.ones((2, 4), np.float32)})


def test_a_module_refuses_other_weights(ort, tmp_path):
    compiled = compile_model(model(WITH_DEFAULT))
    options, value = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(FIVES[:1])
    options.add_initializer("w", value)
    with pytest.raises(FixupError, match=r"add_initializer .* cannot replace 'w'"):
        InferenceSession(compiled, options)
    with pytest.raises(RunError, match=r"adapter|'w' is a constant"):
        InferenceSession(compiled).run(None, ONE, with_adapter(ort, ort, tmp_path))


def with_adapter(ort, adapters, folder, name="w"):
    stored, adapter, options = onnxruntime.AdapterFormat(), adapters.LoraAdapter(), ort.RunOptions()
    stored.set_parameters({name: onnxruntime.OrtValue.ortvalue_from_numpy(np.array([7], np.float32))})
    stored.export_adapter(str(folder / f"{name}.onnx_adapter"))
    adapter.Load(str(folder / f"{name}.onnx_adapter"))
    options.add_active_adapter(adapter)
    KEPT_ALIVE.append(adapter)
    return options


# onnxruntime's options do not keep an adapter.
KEPT_ALIVE = []


def test_an_adapter_gives_its_weights_to_one_run(ort, tmp_path):
    running = InferenceSession(model(WITH_DEFAULT))
    for adapters in (ort, onnxruntime):
        assert running.run(None, ONE, with_adapter(ort, adapters, tmp_path))[0] == 7
    assert running.run(None, ONE, ort.RunOptions())[0] == 1
    with pytest.raises(RunError, match="v"):
        running.run(None, ONE, with_adapter(ort, ort, tmp_path, "v"))


def test_the_optimized_model_is_written_and_is_no_probe(ort, tmp_path):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    assert first(model(SCALING), options) == 1
    assert [info.name for info in onnx.load(tmp_path / "optimized.onnx").graph.output] == ["y"]
