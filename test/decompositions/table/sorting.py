import numpy as np

from decompositions.row import Row, one


def scores(count, wanted, rows=1):
    """With many ties."""
    return {"x": np.random.default_rng(count).integers(0, 500, (rows, count)), "k": [wanted]}


def items(*shape):
    return {"x": np.random.default_rng(0).integers(0, 3 if shape[1:] else shape[0] // 3 + 1, shape)}


LENGTHS = [(0, 0), (1, 1), (2, 2), (5, 0), (1025, 1025), (3000, 999), (70_001, 1000)]
IN_A_LOOP = """(float[N] x, int64[1] k, int64 n) => (float[?] y) {
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] best) {
        d = Identity(c) w = Neg(v) best, places = TopK(w, k) }> }"""
CUT = """(float[5] x, float[1] more, int64[1] at) => (y) <int64[1] zero = {0}, int64[1] far = {99},
    int64[1] five = {5}> { low = Max(at, zero) k = Min(low, five) a = Slice(x, zero, k) b = Slice(x, k, far)
    joined = Concat <axis = 0> (a, more, b) y = Concat <axis = 0> (more, joined) }"""
CHANNELS = "int64 axis = {1}"

ROWS = [
    Row(
        "top-k",
        one("TopK", "float[M,N] x, int64[1] k", 2),
        runs=[scores(*pair) for pair in LENGTHS] + [scores(777, 150, rows=3)],
    ),
    Row("top-k", one("TopK <largest = 0>", "int8[2,5000] x, k", 2, "int64[1] k = {300}")),
    Row("top-k", IN_A_LOOP, runs=[{"N": 9, "k": [5], "n": trips} for trips in (0, 1, 3)]),
    Row("unique", one("Unique", "int64[N] x", 4), runs=[items(count) for count in (0, 2, 33, 100_000)]),
    Row(
        "unique",
        one("Unique <sorted = 0>", "float[N] x", 4),
        runs=[items(1000), items(1), {"x": [0.0, np.inf, -0.0, -np.inf, np.inf]}],
    ),
    Row("unique", one("Unique <axis = 0>", "int8[N,3,M] x", 4), runs=[items(900, 3, 2), items(1, 3, 1)]),
    Row("concat-of-static-length", CUT, "rejected", runs=[{"at": [at]} for at in (0, 2, 5)]),
    Row(
        "concat-of-static-length",
        one("Concat <axis = 0>", "float[N] x, float[2] z"),
        declines="length is dynamic",
    ),
    Row("cumulative-rows", one("CumSum", "float[N,4,H,W] x, axis", 1, CHANNELS), "rejected"),
    Row("cumulative-rows", one("CumSum <reverse = 1>", "int64[70,3,70,N] x, axis", 1, CHANNELS)),
    Row("cumulative-rows", one("CumSum", "float[N,M] x, axis", 1, CHANNELS), declines="fit on the stack"),
]
