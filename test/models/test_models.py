import numpy as np
import onnx
import onnxruntime
import pytest

from models.catalog import MODELS, TIMED
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.runtime import InferenceSession

OTHER_MACHINES = {
    "arm": ["--iree-llvmcpu-target-triple=aarch64-linux-gnu", "--iree-llvmcpu-target-cpu=neoverse-n1"],
    "cuda": ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"],
}


def original(model):
    """It keeps activations in float32. At `accuracy_level=4`, both it and we can be off by a quarter."""
    proto = onnx.load(model.path)
    for attribute in (attribute for node in proto.graph.node for attribute in node.attribute):
        if attribute.name == "accuracy_level":
            attribute.i = 1
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def assert_close(got, want, error):
    assert [(array.dtype, array.shape) for array in got] == [(array.dtype, array.shape) for array in want]
    for a, b in zip(got, want):
        if b.dtype.kind == "f":
            assert np.linalg.norm(a.astype(float) - b) <= error * np.linalg.norm(b.astype(float))
        else:
            np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("name", MODELS)
def test_equals_onnxruntime_on_one_thread_and_on_two(name, compiled):
    model = MODELS[name]
    sessions, peer = [InferenceSession(compiled(name)[0], threads=count) for count in (1, 2)], original(model)
    for feed in model.feeds_for(peer):
        want = peer.run(None, feed)
        for session in sessions:
            got = session.run(None, feed)
            if model.argmax is not None:
                # Another output holds the maxima themselves, which must still agree.
                has_moved = ~np.isclose(got[model.argmax], want[model.argmax], model.error)
                assert has_moved.mean() < 0.01
                got[model.argmax][has_moved] = want[model.argmax][has_moved]
            assert_close(got, want, model.error)


@pytest.mark.parametrize("model", TIMED, ids=lambda model: model.name)
def test_memory_and_size_follow_the_weights(model, compiled):
    (module, seconds, peak), weights = compiled(model.name), model.path.stat().st_size
    print(f"{model.name}: {seconds:.0f} CPU s, {peak / 2**20:.0f} MB, {module.stat().st_size / weights:.2f}x")
    assert peak < 3 * weights + 2**29
    assert module.stat().st_size < 1.15 * weights + 2**20


@pytest.mark.parametrize("machine", OTHER_MACHINES)
@pytest.mark.parametrize("model", TIMED, ids=lambda model: model.name)
def test_compiles_for_another_machine(model, machine):
    with compile_model(model.path, iree_flags=OTHER_MACHINES[machine]) as result:
        assert result.files()[0].stat().st_size > model.path.stat().st_size / 3


def test_a_transformer_compiles_for_mali():
    flags = ["--iree-hal-target-device=vulkan", "--iree-vulkan-target=valhall4"]
    with compile_model(MODELS["minilm"].path, iree_flags=flags) as result:
        assert not result.report.notes
