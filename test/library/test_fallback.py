"""Nodes that we cannot compile run in onnxruntime."""

import numpy as np
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from library.sessions import ONE, SCALING, model
from support.running import floats, session
from torch_mlir_fixup.compiler import compile_model, job, on_demand, steps
from torch_mlir_fixup.errors import FixupError, Refusal, RunError
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.runtime import InferenceSession
from torch_mlir_fixup.runtime.running import ModuleRunner

INVERSE = """m (float[B,2,2] x, bool[1] c) => (y, same, w) <float[2,2] w = {9,0,0,9}> {
    k = Add(x, w)
    inverse = If(c) <then_branch = t () => (float[B,2,2] a) {a = com.microsoft.Inverse(k)},
                     else_branch = e () => (float[B,2,2] b) {b = Neg(k)}>
    y = MatMul(inverse, k) same = Identity(x)}"""
COLUMNS = """m (string[N,1] colour, float[N,1] weight) => (string[N] label, scores) <int64[2] flat = {-1,2}> {
    hot = ai.onnx.ml.OneHotEncoder <cats_strings = ["blue", "red"]> (colour)
    columns = Reshape(hot, flat) all = Concat <axis = 1> (columns, weight)
    label, p = ai.onnx.ml.LinearClassifier <classlabels_strings = ["oak", "ash"], intercepts = [0.1, 0.2],
        coefficients = [1.0, -1.0, 0.5, -1.0, 1.0, 0.25]> (all)
    scores = ai.onnx.ml.ZipMap <classlabels_strings = ["oak", "ash"]> (p)}"""
MAPS = """m (map(int64, float) row) => (y) {
    x = ai.onnx.ml.DictVectorizer <int64_vocabulary = [3, 5]> (row) y = Neg(x)}"""


def modules_in(running):
    return sum(isinstance(step, ModuleRunner) for step in running._runner._steps)


def opened(made, named):
    with pytest.warns(RuntimeWarning, match=named) as warned:
        running = InferenceSession(made)
    assert len(warned) == 1
    return running


def test_a_foreign_op_takes_its_whole_if_along_and_the_rest_is_compiled(monkeypatch):
    made = model(INVERSE)
    running = opened(made, "Inverse 'a': nothing lowers it")
    assert modules_in(running) == 2
    for count in (0, 1, 3):
        for taken in (True, False):
            feed = {"x": floats(count, 2, 2), "c": np.array([taken])}
            for got, want in zip(running.run(None, feed), session(made).run(None, feed), strict=True):
                np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
    monkeypatch.setattr(job, "run_job", None)
    assert modules_in(opened(made, "Inverse 'a'")) == 2


def test_strings_go_in_and_out():
    made = model(COLUMNS)
    running = opened(made, r"(?s)OneHotEncoder 'hot'.*LinearClassifier 'label'")
    feed = {"colour": np.array([["red"], ["pink"], ["blue"]]), "weight": floats(3, 1)}
    np.testing.assert_equal(running.run(None, feed), session(made).run(None, feed))
    assert modules_in(running) == 1
    with pytest.raises(InvalidArgument) as caught:
        running.run(None, feed | {"colour": floats(3, 1)})
    assert isinstance(caught.value, RunError)


def test_a_map_goes_in():
    running = opened(model(MAPS), "DictVectorizer 'x'")
    assert running.get_inputs()[0].type == session(model(MAPS)).get_inputs()[0].type
    assert running.run(None, {"row": {5: 2.0}})[0].tolist() == [[0, -2]]


@pytest.mark.parametrize("options", [{"fallback": False}, {"strict": True}])
def test_it_can_be_forbidden(options):
    with pytest.raises(Refusal, match="Inverse"):
        InferenceSession(model(INVERSE), **options)


def test_where_onnxruntime_cannot_help_the_refusal_stands(monkeypatch):
    unknown = model("m (float[1] x) => (y) {y = my.Scale(x)}")
    with pytest.raises(Refusal, match=r"(?s)my\.Scale.*onnxruntime cannot take over"):
        InferenceSession(unknown)
    monkeypatch.setattr(on_demand, "has_onnxruntime", lambda: False)
    with pytest.raises(Refusal, match="install onnxruntime"):
        InferenceSession(model(INVERSE))


@pytest.mark.parametrize("error", [KeyError("bug"), NativeFailure("iree-compile", "it crashed")])
def test_an_internal_error_is_not_hidden(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(steps, "compile_with_iree", fail)
    with pytest.raises(type(error)):
        InferenceSession(model(SCALING))


@pytest.mark.parametrize(
    "classifier",
    [
        "LinearClassifier <coefficients = [0.5, -1.0, 2.0, 1.0], intercepts = [0.1, 0.2],",
        "SVMClassifier <coefficients = [0.5, -1.0, 2.0, 1.0], rho = [0.1], kernel_params = [1.0, 0.0, 3.0],",
        """TreeEnsembleClassifier <nodes_treeids = [0,0,0], nodes_nodeids = [0,1,2],
            nodes_featureids = [0,0,0], nodes_modes = ["BRANCH_LEQ","LEAF","LEAF"],
            nodes_values = [0.0,0.0,0.0], nodes_truenodeids = [1,0,0],
            nodes_falsenodeids = [2,0,0], class_treeids = [0,0], class_nodeids = [1,2], class_ids = [0,0],
            class_weights = [0.25,0.75],""",
    ],
)
def test_string_labels_that_nothing_reads_stop_no_compile(classifier):
    body = f"""{{label, p = ai.onnx.ml.{classifier} classlabels_strings = ["oak", "ash"]> (x)
        scores = ai.onnx.ml.ZipMap <classlabels_strings = ["oak", "ash"]> (p)}}"""
    made, feed = model(f"m (float[N,2] x) => (scores) {body}"), {"x": floats(5, 2)}
    [got], [want] = InferenceSession(made, fallback=False).run(None, feed), session(made).run(None, feed)
    assert [list(row) for row in got] == [list(row) for row in want]
    assert got == [pytest.approx(row, abs=1e-6) for row in want]
    with pytest.raises(Refusal, match="it works on strings"):
        compile_model(model(f"m (float[N,2] x) => (label, scores) {body}"))


def test_an_ort_file_runs_or_is_named(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path := tmp_path / "m.ort")
    onnxruntime.InferenceSession(model(SCALING).SerializeToString(), options)
    for source in (path, path.read_bytes()):
        assert opened(source, r"\.ort format").run(None, ONE)[0] == 1
        with pytest.raises(FixupError, match=r"\.ort format: give the \.onnx file"):
            InferenceSession(source, fallback=False)
