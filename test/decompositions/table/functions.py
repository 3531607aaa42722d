from math import inf, nan

import numpy as np

from decompositions.row import Row, graph, one

EDGES = [nan, inf, -inf, 0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-20, 89.2, -3000, 3e9, -1e25, 3e38]
BASES = [-2, -2, -2, 0, 0, -0.0, -1, -1, 1, nan, -inf, -inf, 2, 10, 0.5]
EXPONENTS = [3, 2, 0.5, 0, -1, -3, inf, 201, nan, 0, 3, -0.5, 24, -2, inf]
PAIRS = [{"x": BASES, "z": EXPONENTS}, {"N": 1}, {"N": 0}]
REMAINDERS = [{"x": [1, 6, -3e38, inf, 5, -4, 1e9], "z": [0.1, 0.2, 7, 2, 0, inf, -3]}, {"N": 0}]
SQUARES = """(float[N] x) => (y, u, v) <float a = {0.5}, float b = {-3}, float c = {1.5}>
    {y = Pow(x, a) u = Pow(x, b) v = Pow(x, c)}"""
SUMS = """(float[A,2,B] x) => (y, u, v) <float level = {200.1}, int64[2] outer = {0, 2}> {
    z = Add(x, level) y = ReduceMean <axes = [2]> (z) u = ReduceSum <keepdims = 0> (z, outer)
    v = GlobalAveragePool(z) }"""


def each(ops, type):
    results = [f"y{index}" for index in range(len(ops.split()))]
    nodes = " ".join(f"{result} = {op}(x)" for result, op in zip(results, ops.split()))
    return f"({type}[N] x) => ({', '.join(results)}) {{{nodes}}}"


def on_edges(name, ops, type, upstream=None):
    return Row(name, each(ops, type), upstream, runs=[{"x": EDGES}, {"N": 1}, {"N": 0}], tolerance=1e-15)


QUERIES_AND_KEYS = "float[1,2,2,8] q, float[1,2,3,8] k, float[1,2,3,8] v"
LOWEST = np.finfo(np.float32).min

ROWS = [
    on_edges("hyperbolic", "Sinh Cosh Asinh Acosh Atanh", "float", "wrong"),
    on_edges("trigonometry", "Sin Cos Tan", "float", "wrong"),
    on_edges("float64-functions", "Tanh Log Round", "double", "rejected"),
    Row("float64-functions", one("LogSoftmax <axis = 0>", "double[N,M] x")),
    Row(
        "float64-functions",
        graph("double[N] x", "y0 = Exp(x); y1 = Sigmoid(x)"),
    ),
    Row("float64-functions", one("Exp", "float[N] x"), declines="not of float64"),
    Row("float-pow", one("Pow", "float[N] x, float[N] z"), "wrong", runs=PAIRS),
    Row("float-pow", SQUARES, runs=[{"x": EDGES}, {"N": 0}]),
    Row("float-pow", one("Pow", "base, int64[N] z", constants="float base = {-1}")),
    Row("float-pow", one("Pow", "float[N] x, two", constants="float two = {2}"), declines="a square"),
    Row("exact-remainder", one("Mod <fmod = 1>", "float[N] x, float[N] z"), "wrong", runs=REMAINDERS),
    Row("exact-remainder", one("Mod", "int32[N] x, int32[N] z"), declines="of integers"),
    Row(
        "integer-pow",
        one("Pow", "int64[N] x, int32[N] z"),
        runs=[{"x": [3, -2, -1, -1, 0, 5, 1], "z": [30, 5, 101, -4, 0, -1, -9]}, {"N": 0}],
    ),
    Row("integer-pow", one("Pow", "int32[N] x, five", constants="int64 five = {5}")),
    Row(
        "long-sums",
        SUMS,
        "wrong",
        runs=[{"A": 1, "B": 2_000_001}, {"A": 3000, "B": 1}, {"A": 2, "B": 1024}, {"A": 0, "B": 5}],
    ),
    Row("reduction", one("ReduceMean <axes = [1]>", "double[2,N] x"), runs=[{"N": 0}, {"N": 3}]),
    Row("long-sums", one("ReduceSum", "float[3,5000] x"), tolerance=1e-2),
    Row("long-sums", one("Softmax", "float[300000] x"), tolerance=0),
    Row("long-sums", one("ReduceMean <axes = [1]>", "float[N,768] x"), declines="short"),
    Row(
        "constant-choice",
        one("Where", "yes, two, float[N] x", constants="bool yes = {1}, float two = {2}"),
        "rejected",
    ),
    Row("constant-choice", one("Where", "bool[N] c, two, two", constants="float two = {2}")),
    Row("constant-choice", one("Where", "bool[N] c, float[N] x, float z"), declines="may vary"),
    Row(
        "conv-transpose",
        one("ConvTranspose <strides = [3], dilations = [2]>", "float[1,1,N] x, float[1,2,4] W"),
        runs=[{"x": [[[1, inf, 1, 2, nan, 3, 4, 5]]]}],
    ),
    Row("extreme-of-nan", one("Max", "float[N] x, float[3] Z"), runs=[{"x": [nan, 0, inf]}], for_iree=True),
    Row(
        "shrink", one("Shrink <bias = 1.5, lambd = 1.5>", "int32[N] x"), "rejected", runs=[{"x": [-9, 1, 4]}]
    ),
    Row("shrink", one("Shrink", "float[N] x"), declines="of floats"),
    Row("unsigned", "(uint32[N,N] x) => (y, u, v) {y = MatMul(x, x) u = Sign(x) v = PRelu(x, x)}"),
    Row(
        "one-hot",
        one("OneHot <axis = 0>", "float[N] x, float depth, float[2] VALUES"),
        "wrong",
        runs=[{"x": [0, 2, -1.9, 1.5, 3], "depth": 3.5}, {"N": 0, "depth": 1}],
    ),
    Row("one-hot", one("OneHot", "int64[N] x, int64 depth, float[2] VALUES"), declines="are integers"),
    Row("eye-like", one("EyeLike <k = 1>", "float16[N,M] x"), "rejected"),
    Row("eye-like", one("EyeLike", "float[2,3] x"), declines="static"),
    Row(
        "far-diagonal",
        graph("float[N,M] x, int64 k", "y = Trilu(x, k); y_lower = Trilu <upper = 0> (x, k)"),
        "wrong",
        runs=[{"k": 2**63 - 1}, {"k": -(2**63)}, {"k": 1, "N": 1}, {"k": -1}, {"k": 0, "N": 0}],
    ),
    Row("far-diagonal", one("Trilu", "float[N,M] x, int64 K"), declines="is near"),
    Row(
        "empty-batch",
        one("MatMul", "int32[N,K,2,3] x, int32[1,2,3,2] W"),
        "wrong",
        runs=[{"N": 0, "K": 1}, {"N": 3, "K": 2}, {"N": 1, "K": 1}],
    ),
    Row("empty-batch", one("MatMul", "float[N,2,3] x, float[N,3,2] z"), declines="no batch of 1"),
    Row(
        "gather-nd",
        one("GatherND <batch_dims = 1>", "bool[N,M,K] x, z", constants="int64[2,1] z = {1, -2}"),
        "rejected",
        runs=[{"N": 2}, {"N": 2, "M": 2, "K": 1}],
    ),
    Row("gather-nd", one("GatherND", "float[N,4] x, int64[2,1] z"), declines="plain form"),
    Row(
        "mean-variance-normalization",
        one("MeanVarianceNormalization <axes = [0]>", "float[N,2] x"),
        "rejected",
        runs=[{"x": [[1, 2], [1, 5]]}, {"N": 7}],
    ),
    Row(
        "empty-tile",
        "(float[N,M] x) => (y, s) <int64[2] counts = {0, 3}> {y = Tile(x, counts) s = Shape(y)}",
        "wrong",
        runs=[{"N": 0, "M": 6}, {"N": 2, "M": 1}],
    ),
    Row(
        "empty-tile", one("Tile", "float[N] x, two", constants="int64[1] two = {2}"), declines="has elements"
    ),
    Row("eye-like", one("EyeLike <k = -6>", "float[4,2] x"), "rejected"),
    Row(
        "hidden-keys",
        one("Attention", f"{QUERIES_AND_KEYS}, float[2,3] mask"),
        "wrong",
        opset=23,
        runs=[{"mask": [[LOWEST] * 3, [0, 0, LOWEST]]}],
    ),
    Row(
        "hidden-keys",
        f"""({QUERIES_AND_KEYS}, float[2,3] mask) => (y, scores) {{
        y, "", "", scores = Attention <is_causal = 1, qk_matmul_output_mode = 2> (q, k, v, mask)}}""",
        opset=23,
        runs=[{"mask": [[0, -np.inf, 0], [-np.inf, LOWEST, 0]]}],
    ),
    Row("hidden-keys", one("Attention", QUERIES_AND_KEYS), opset=23, declines="neither takes nor shows"),
    Row("subnormal-log", one("Log", "float[5] x"), runs=[{"x": [0, 1e-45, 1e-39, -1e-39, 2]}]),
    Row("subnormal-log", one("Log", "float[N] x"), declines="flushes"),
    Row("subnormal-exp", one("Exp", "float[N] x")),
    Row("subnormal-exp", one("Exp", "float[N] x"), declines="flushes"),
    Row("subnormal-half", one("Cast <to = 10>", "float[N] x")),
    Row("subnormal-half", one("Cast <to = 10>", "float[N] x"), declines="has an instruction"),
    Row("returned-constant", "(float x) => (y) {y = Constant <value = uint8[2] {1, 255}> ()}", "rejected"),
    Row("returned-constant", "(float x) => (y) {y = Constant <value = uint16[0] {}> ()}"),
    Row("returned-constant", one("Add", "uint8[2] x, uint8[2] K"), declines="no output"),
]
