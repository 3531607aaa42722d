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
    wanted = assert_batched_equals_original(BAGS.replace("REDUCTION", reduction), FEEDS)
    assert all(isinstance(want, str) for want in wanted[-5:-1])


# It counts by itself, appends to a sequence, and branches, as torch.export's bags do.
COUNTED = """m (float[R,3] rows, int64[B] offsets, int64 bags, int64 limit, bool starts) => (y, count)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] flat = {-1},
     float[1,3] blank = {7, 8, 9}> {
    none = SequenceEmpty()
    all, count = Loop(limit, starts, none, zero) <body = b (int64 _, bool go, seq(float[]) so_far, int64 i)
        => (bool on, seq(float[]) more, int64 next) {
        a = Reshape(i, flat) b = Add(a, one) c = Add(b, one)
        start = Slice(offsets, a, b) end = Slice(offsets, b, c) is_empty = Equal(start, end)
        row = If(is_empty) <then_branch = t () => (filler) {filler = Identity(blank)},
            else_branch = e () => (own) {bag = Slice(rows, start, end) REDUCTION}>
        more = SequenceInsert(so_far, row) next = Add(i, one) on = Less(next, bags)}>
    y = ConcatFromSequence <axis = 0> (all)}"""
DIVIDED = """sum = ReduceSum(bag, first) size = Shape <end = 1> (rows) left = Sub(size, start)
    has_some = Greater(left, zero) own = If(has_some) <else_branch = f () => (same) {same = Identity(sum)},
        then_branch = d () => (mean) {n = Cast <to = 1> (left) mean = Div(sum, n)}>"""
LONGER_AT_THE_END = """final = Sub(bags, one) is_last = Equal(i, final) size = Shape <end = 1> (rows)
    chosen = If(is_last) <then_branch = l () => (rest) {rest = Slice(rows, start, size)},
        else_branch = o () => (same) {same = Identity(bag)}>
    own = ReduceMax(chosen, first)"""


def counted(offsets, bags=None, limit=2**62, starts=True, rows=6):
    numbers = {"offsets": offsets, "bags": len(offsets) - 1 if bags is None else bags, "limit": limit}
    feed = {"rows": floats(rows, 3)} | {name: np.array(each, np.int64) for name, each in numbers.items()}
    return feed | {"starts": np.array(starts)}


COUNTED_FEEDS = [
    counted([0, 2, 2, 3, 5]),
    counted([0, 6]),
    counted([4, 1, -2, 99, 2**63 - 1]),
    counted(np.arange(300) // 2, rows=150),
    counted([0, 0, 1], rows=0),
    counted([0, 1, 2, 3], bags=-(2**63)),
    counted([0, 1, 2, 3], bags=2**63 - 1, limit=2),
    # The original fails on these.
    counted([0, 1], bags=2),
    counted([], bags=1),
    counted([0, 1], starts=False),
    counted([0, 1], limit=0),
]


@pytest.mark.parametrize(
    "reduction", ["own = ReduceSum(bag, first)", DIVIDED, LONGER_AT_THE_END], ids=["sum", "divided", "longer"]
)
def test_a_loop_that_counts_appends_and_branches(reduction):
    wanted = assert_batched_equals_original(COUNTED.replace("REDUCTION", reduction), COUNTED_FEEDS)
    assert [isinstance(want, str) for want in wanted] == [False] * 7 + [True] * 4


def test_no_iterations_leave_a_counter_and_a_vector_as_they_began():
    text = """m (float[R,3] rows, float[K] head, int64 bags, bool starts) => (count, y)
        <int64 two = {2}, int64 one = {1}, int64[1] first = {0}> {
        count, y = Loop("", starts, two, head) <body = b (int64 _, bool go, int64 i, float[?] so_far)
            => (bool on, int64 next, float[?] more) {
            end = Unsqueeze(i, first) bag = Slice(rows, first, end)
            sum = ReduceSum <keepdims = 0> (bag, first)
            more = Concat <axis = 0> (so_far, sum) next = Add(i, one) on = Less(next, bags)}>}"""
    feeds = [
        {"rows": floats(4, 3), "head": floats(length), "bags": np.array(bags), "starts": np.array(starts)}
        for length, bags, starts in [(2, 5, False), (0, 5, False), (2, 0, True), (0, 6, True)]
    ]
    wanted = assert_batched_equals_original(text, feeds)
    assert [int(count) for count, _ in wanted] == [2, 2, 3, 6]


def assert_batched_equals_original(text, feeds):
    model = parse(text, 18)
    results, report = compile_and_run(model, feeds)
    assert "batch-loops" in {decision.rewrite for decision in report.decisions}, report.declined
    wanted = run_ort(model, feeds)
    for index, (got, want) in enumerate(zip(results, wanted)):
        assert isinstance(got, str) == isinstance(want, str), (index, got, want)
        if not isinstance(want, str):
            assert_same(got, want)
    return wanted
