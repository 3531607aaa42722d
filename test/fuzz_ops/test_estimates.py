"""The facts of an op that is not fuzzed prove no prune. `Softsign` stands in for such an op."""

from pathlib import Path

import pytest

from support.models import if_, tanh_or_neg
from support.running import parse
from torch_mlir_fixup.analysis.rules import schema
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.onnx_io.importer import import_program

BY_SIZE = f"n = Size(e) is_six = Equal(n, six) {tanh_or_neg('y', 'is_six')}"
TWO_RANKS = if_("r", "c", "r_a = Flatten <axis = 0> (x)", "r_b = Reshape(x, flat)")
FAILS_INSIDE = if_("y", "c", "y_a = Transpose <perm = [0, 2, 1]> (e)", "y_b = Neg(x)")
IN_A_LOOP = if_("w", "c", "w_a = Transpose <perm = [0, 2, 1]> (v)", "w_b = Neg(v)")
CODE = {
    "a size": f"e = Softsign(x) {BY_SIZE}",
    "a size further on": f"s = Softsign(x) e = Neg(s) {BY_SIZE}",
    "a size from a branch": if_("e", "c", "e_a = Softsign(x)", "e_b = Softsign(x)") + BY_SIZE,
    "a failure in a branch": f"e = Softsign(x) {FAILS_INSIDE}",
    "a failure after the If": f"{TWO_RANKS} e = Softsign(r) y = Transpose <perm = [1, 0]> (e)",
    "the rank of an output": f"{TWO_RANKS} y = Softsign(r)",
    "a failure in a loop": f"""e = Softsign(x) y = Loop(trips, "", e)
        <body = b (int64 i, bool go, v) => (bool on, w) {{on = Identity(go) {IN_A_LOOP}}}>""",
}


def verdicts(code):
    model = parse(f"""m (bool c, int64 trips, float[2,3] x) => (float[?,?] y)
        <int64 six = {{6}}, int64[1] flat = {{-1}}> {{{code}}}""")
    return analyze(import_program(model, Path()).functions[0]).verdicts


@pytest.mark.parametrize("proof", CODE)
def test_only_a_fuzzed_op_proves_a_prune(proof, monkeypatch):
    assert len(verdicts(CODE[proof])) == 1
    monkeypatch.setattr(schema, "FUZZED", schema.FUZZED - {"Softsign"})
    assert verdicts(CODE[proof]) == {}
