"""A Loop that reduces a slice in each iteration gives the same results when all run at once."""

import numpy as np
import pytest

from support.running import assert_same, compile_and_run, floats, parse, run_ort

BAGS = """m (float[R,19] table, int64[I] ids, int64[B] offsets, float[J] weights, int64 trips) => (y)
    <int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}> {
    y = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, row) {
        on = Identity(go) next = Add(i, one) a = Gather(offsets, i) b = Gather(offsets, next)
        start = Unsqueeze(a, first) end = Unsqueeze(b, first) bag = Slice(ids, start, end, first)
        rows = Gather(table, bag) REDUCTION}>}"""
WEIGHTED = "w = Slice(weights, start, end) c = Unsqueeze(w, second) p = Mul(rows, c)"


def feed(ids, offsets, trips=None, weights=None, rows=6):
    return {
        "table": floats(rows, 19),
        "ids": np.array(ids, np.int64),
        "offsets": np.array(offsets, np.int64),
        "weights": floats(len(ids) if weights is None else weights, seed=1),
        "trips": np.array(len(offsets) - 1 if trips is None else trips, np.int64),
    }


FEEDS = [
    feed([0, 5, -1, 2, 2, -6, 3], [0, 2, 3, 7]),
    feed([4], [0, 1]),
    feed([1, 2, 3], [0, 0, 2, 2, 1, 99]),
    feed([1, 2, 3], [-2, -1, -99, 2**63 - 1]),
    feed(np.arange(900) % 6, np.arange(0, 901, 3)),
    feed([], [0, 0]),
    feed([], [0, 0], rows=0),
    feed([1], [0]),
    feed([1], [], trips=-3),
    feed([99, 1, 2, -99], [1, 3]),
    feed([1, 2, 3], [0, 3], weights=1),
    # The original fails on these, and on the last only with weights.
    feed([1, 6], [0, 2]),
    feed([-7, 1], [0, 1, 2]),
    feed([0], [0, 1], rows=0),
    feed([1, 2], [0, 2], trips=2),
    feed([1, 2, 3], [0, 3], weights=2),
]


@pytest.mark.parametrize(
    "reduction",
    [
        "row = ReduceSum <keepdims = 0> (rows, first)",
        "row = ReduceMean(rows, first)",
        "row = ReduceMax <keepdims = 0> (rows, first)",
        f"{WEIGHTED} row = ReduceSum <keepdims = 0> (p, first)",
    ],
    ids=["sum", "mean", "max", "weighted"],
)
def test_equals_onnxruntime(reduction):
    model = parse(BAGS.replace("REDUCTION", reduction), 18)
    results, report = compile_and_run(model, FEEDS)
    assert "batch-loops" in {decision.rewrite for decision in report.decisions}
    wanted = run_ort(model, FEEDS)
    assert all(isinstance(want, str) for want in wanted[-5:-1])
    for index, (got, want) in enumerate(zip(results, wanted)):
        assert isinstance(got, str) == isinstance(want, str), (index, got, want)
        if not isinstance(want, str):
            assert_same(got, want)
