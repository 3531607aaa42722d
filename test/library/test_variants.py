"""Feeds that need a module of their own."""

import numpy as np
import pytest

from library.sessions import model
from support.running import floats, session
from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.runtime import InferenceSession


def assert_as_in_onnxruntime(made, feeds):
    ours, theirs = InferenceSession(made, fallback=False), session(made)
    for getter in ("get_inputs", "get_overridable_initializers"):
        shown = [
            [(info.name, info.type, info.shape) for info in getattr(one, getter)()] for one in (ours, theirs)
        ]
        assert shown[0] == shown[1]
    for feed in feeds:
        for got, want in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, strict=True)
    return ours


def test_an_input_with_a_default_may_be_fed():
    made = model("m (float[N] x, float[K] k) => (y) <float[1] k = {2}> {y = Div(x, k)}")
    x = {"x": floats(3)}
    running = assert_as_in_onnxruntime(made, [x, x | {"k": floats(3, seed=1)}, x, x | {"k": floats(1)}])
    with pytest.raises(RunError, match="'k' must be float32"):
        running.run(None, x | {"k": np.ones(1)})


def test_before_ir_version_4_it_may_not():
    made = model("m (float[N] x, float[1] k) => (y) <float[1] k = {2}> {y = Div(x, k)}")
    made.ir_version = 3
    with pytest.raises(RunError, match="'k' is a constant"):
        assert_as_in_onnxruntime(made, [{"x": floats(3)}]).run(None, {"x": floats(3), "k": floats(1)})


def test_an_input_of_no_rank_is_compiled_for_each():
    made = model("m (float[] x) => (float[] y) {y = MatMul(x, w)}", w=floats(3, 2))
    running = assert_as_in_onnxruntime(made, [{"x": floats(*shape)} for shape in ((4, 3), (0, 3), (2, 1, 3))])
    with pytest.raises(RunError, match="with 'x' of rank 0"):
        running.run(None, {"x": floats()})


def test_a_scalar_may_come_as_a_vector_and_the_results_follow():
    made = model("m (float[N] x, float s) => (float[N] y, float t) {y = Mul(x, s) t = Neg(s)}")
    assert_as_in_onnxruntime(made, [{"x": floats(3), "s": floats(*shape)} for shape in ((), (1,), (3,))])


@pytest.mark.parametrize("output", ["m.vmfb", "m.mlir"])
def test_the_command_names_an_input_of_no_rank(cli, save, output):
    path = save(model("m (float[] x) => (float[] y) {y = MatMul(x, w)}", w=floats(3, 2)))
    done = cli(path, "-o", output)
    assert "input 'x' declares no rank" in done.stderr
    assert "--input-shape 'x=?,?'" in done.stderr
    assert "declares no rank" not in cli(path, "-o", output, "--input-shape", "x=?,?").stderr
