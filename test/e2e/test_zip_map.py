"""Outputs that are maps: a tensor in a module, and maps again in a session and in ONNX output."""

import numpy as np
import onnx
import pytest

from support.running import floats, parse, run_ort, session, to_mlir, to_onnx
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.onnx_io.classical import without_maps
from torch_mlir_fixup.passes import Report
from torch_mlir_fixup.runtime import InferenceSession

HEADER = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>'
TWO_MAPS = f"""{HEADER}
main (float[N,K] x) => (seq(map(int64, float)) ids, float[N,K] y, seq(map(string, float)) names) {{
    y = Neg(x)
    ids = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 5]> (y)
    names = ai.onnx.ml.ZipMap <classlabels_strings = ["cat", "dog"]> (x)
}}"""


def test_a_session_returns_the_maps():
    model = parse(TWO_MAPS)
    ours, theirs = InferenceSession(model.SerializeToString(), fallback=False), session(model)
    assert [(o.name, o.type, o.shape) for o in ours.get_outputs()] == [
        (o.name, o.type, o.shape) for o in theirs.get_outputs()
    ]
    for rows in (0, 1, 3):
        feed = {"x": floats(rows, 2)}
        assert ours.run(["ids", "names"], feed) == theirs.run(["ids", "names"], feed)
    with pytest.raises(RunError, match="must have 2 features"):
        ours.run(None, {"x": floats(2, 3)})


def test_onnx_output_keeps_the_maps():
    model, feed = parse(TWO_MAPS), {"x": floats(3, 2)}
    onnx.checker.check_model(repaired := to_onnx(model), full_check=True)
    assert session(repaired).run(["ids", "names"], feed) == session(model).run(["ids", "names"], feed)


def test_the_original_can_be_made_to_return_tensors():
    x = floats(3, 2)
    [outputs] = run_ort(without_maps(parse(TWO_MAPS)), [{"x": x}])
    np.testing.assert_array_equal(outputs, [-x, -x, x])


def test_an_identity_may_follow_and_the_report_tells():
    body = "m = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 5]> (x)  y = Identity(m)"
    model = parse(f"{HEADER} main (float[N,2] x) => (seq(map(int64, float)) y) {{{body}}}")
    assert "-> !torch.vtensor<[?,2],f32>" in to_mlir(model, report := Report())
    assert "output 'y' is a ZipMap" in report.notes[0]
    assert not report.unsupported


def test_maps_inside_the_model_are_refused():
    body = "m = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 5]> (x)  y = SequenceLength(m)"
    with pytest.raises(FixupError, match=r"(?s)reads the maps 'm'.*zipmap=False"):
        to_mlir(parse(f"{HEADER} main (float[N,2] x) => (int64 y) {{{body}}}"))
