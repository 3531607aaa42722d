"""The faults that random models have found, each cut down to its cause."""

import numpy as np
import pytest

from support.models import CONSTANTS, if_
from support.running import assert_repaired_equals_original, floats, parse, to_mlir

TWO_TARGETS = if_(
    "t", "c", "t_a = Constant <value_ints = [-1]> ()", "t_b = Constant <value_ints = [1, -1]> ()"
)
FOUND = {
    "a false type on a Reshape after an If": f"""(int64 y) <float[1,1,1] r>
        {{{TWO_TARGETS} r = Reshape(x, t) s = Shape(r) y = Size(s)}}""",
    "a second run stretches a broadcast again": """(float[?] y) <int64 zero = {0}, int64 two = {2}>
        {r = Range(zero, n, two) f = Cast <to = 1> (r) y = Add(x, f)}""",
    "a check compares a size with 0": """(float[?] y) <int64[1] from = {3}, int64[1] to = {4}>
        {s = Slice(x, from, to) t = ReduceSum(x) e = Slice(t, from, to) y = Add(s, e)}""",
    "one workaround adds the first op that another looks at": """(float[2] y)
        <int64[2] two = {1, 2}, int64[1] zero = {0}>
        {k = Unsqueeze(n, zero) z = ConstantOfShape(two) s = Slice(z, zero, k, zero) y = Squeeze(s, zero)}""",
    "a folded initial value is more static than the carried type": """(float[3] y) <int64 three = {3}> {
        y = Loop(three, "") <body = b (int64 i, bool go) => (bool on, float row)
            {on = Identity(go) row = ReduceSum <keepdims = 0> (x)}> }""",
    "axes of a reduction that sinking gives a scalar": f"""(float y) <int64[1] zero = {{0}}> {{
        {if_("r", "c", "r_a = ReduceSum <keepdims = 0> (x)", "r_b = Neg(x)")}
        s = ReduceSum(r, zero) y = ReduceSum <keepdims = 0> (s)}}""",
    "two sizes of a scan output are equal only once it is converted": f"""(float[?] y) {CONSTANTS} {{
        k = Reshape(n, one) z = ConstantOfShape(k) long = Concat <axis = 0> (x, z)
        r = Scan(long) <num_scan_inputs = 1, body = b (float v) => (float w) {{w = Neg(v)}}>
        s = Shape(r) t = Shape(r) less = Less(s, t) {if_("y", "less", "y_a = Abs(r)", "y_b = Neg(r)")}}}""",
    "a late prune makes what follows more static": f"""(float[?] y) {CONSTANTS} {{
        k = Reshape(n, one) z = ConstantOfShape(k) long = Concat <axis = 0> (x, z)
        r = Scan(long) <num_scan_inputs = 1, body = b (float v) => (float w) {{w = Neg(v)}}>
        s = Shape(r) t = Shape(r) less = Less(s, t)
        {if_("u", "less", "u_a = Abs(r)", "u_b = ReduceSum(r)")} y = Tanh(u)}}""",
    "the check of a workaround decides an If": f"""(float[?] y) <int64 one = {{1}}, int64[1] zero = {{0}}> {{
        r = Range(one, n, one) s = Squeeze(r, zero) f = Cast <to = 1> (s) size = Size(r) is = Equal(size, one)
        {if_("y", "is", "y_a = Mul(x, f)", "y_b = Neg(x)")}}}""",
    "a size is known not to be 0 only before its loop is converted": f"""(float[?,?] y) {CONSTANTS} {{
        start = ReduceSum(x)
        r, q = Loop(n, "", start, x) <body = b (int64 i, bool go, float[?] v, float[?] p)
            => (bool on, float[?] w, float[?] u)
            {{on = Identity(go) w = Concat <axis = 0> (v, p) u = Concat <axis = 0> (p, v)}}>
        s = Shape(r) t = Concat <axis = 0> (s, one) y = Reshape(r, t)}}""",
    "a branch asks for a -1 beside an empty size": f"""(float[?,?] y)
        <int64[1] zero = {{0}}, int64[2] t = {{0, -1}}> {{ size = Size(x) never = Less(size, n)
        {if_("y", "never", "e = Slice(x, zero, zero) y_a = Reshape(e, t)", "y_b = Reshape(x, t)")}}}""",
    "a loop whose sequence becomes several results": f"""(float[?] y) {CONSTANTS} {{ empty = SequenceEmpty()
        all = Loop(n, "", empty) <body = b (int64 i, bool go, seq(float[?]) s)
            => (bool on, seq(float[?]) more)
            {{on = Identity(go) more = SequenceInsert(s, x)}}>
        y = ConcatFromSequence <axis = 0> (all) }}""",
    "a loop passes on a Concat of one operand": """(float[?] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool go, float[?] v) => (bool on, float[?] w)
            {on = Identity(go) w = Concat <axis = 0> (v)}> }""",
    "the only size that is computed is one that an If tests": f"""(float[?] y)
        <int64[1] one = {{1}}, int64[1] far = {{9}}> {{ s = Shape(x) is = Equal(s, one)
        {if_("y", "is", "y_a = Neg(x)", "y_b = Slice(x, one, far)")}}}""",
}


@pytest.mark.parametrize("fault", FOUND)
def test_it_stays_fixed(fault):
    model = parse("m (bool c, int64 n, float[N] x) => " + FOUND[fault])
    mlir = to_mlir(model)
    assert to_mlir(mlir) == mlir
    del model.graph.value_info[:]
    assert to_mlir(model) == mlir
    feeds = [{"c": np.array(c), "n": np.array(2), "x": floats(3)} for c in (True, False)]
    assert not any(isinstance(want, str) for want in assert_repaired_equals_original(model, feeds))
