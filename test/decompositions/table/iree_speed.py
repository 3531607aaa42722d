from functools import partial

from decompositions.row import Row, one

Fast = partial(Row, for_iree=True)
SIZES = [{"N": 2, "H": 7, "W": 8}, {"N": 1, "H": 3, "W": 3}, {"N": 0, "H": 4, "W": 5}]
# Long sums round differently in onnxruntime.
Panels = partial(Fast, "weight-panels", tolerance=1e-3)
IN_A_BRANCH = """(bool c, float[N,384] x, float[384,384] W) => (y) {
    y = If(c) <then_branch = t () => (a) {a = MatMul(x, W)}, else_branch = e () => (b) {b = Neg(x)}>}"""
IN_A_LOOP = """(int64 trips, float[N,384] x, float[384,384] W) => (y) <float tame = {0.05}> {
    y = Loop(trips, "", x) <body = b (int64 i, bool go, float[N,384] v) => (bool on, float[N,384] next) {
        on = Identity(go) p = MatMul(v, W) next = Mul(p, tame)}>}"""
CONV_IN_A_BRANCH = """(bool c, float[N,2,T] x, float[2,2,3] K) => (y) {
    y = If(c) <then_branch = t () => (a) {a = Conv <pads = [1, 1]> (x, K)},
        else_branch = e () => (b) {b = Neg(x)}>}"""
CONV_IN_A_LOOP = """(int64 trips, float[N,2,T] x, float[2,2,3] K) => (y) {
    y = Loop(trips, "", x) <body = b (int64 i, bool go, float[N,2,T] v) => (bool on, float[N,2,T] next) {
        on = Identity(go) p = Conv <pads = [1, 1]> (v, K) next = Tanh(p)}>}"""
SHARED = "(float[N,384] x, float[384,384] W) => (y) {h = MatMul(x, W) y = MatMul(h, W)}"


def conv(attrs, channels, weights):
    return one(f"Conv <{attrs}>", f"float[N,{channels},H,W] x, float[{weights}] K, float[4] B")


ROWS = [
    Fast("global-pool", one("GlobalMaxPool", "float[N,2,H,W] x"), runs=SIZES),
    Fast(
        "pool-by-slices",
        one("MaxPool <kernel_shape = [3, 2], strides = [2, 1]>", "float[N,2,H,W] x"),
        runs=SIZES,
    ),
    Fast(
        "pool-by-slices",
        one("MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]>", "float[N,2,H,W] x"),
        runs=[*SIZES, {"N": 1, "H": 1, "W": 1}],
    ),
    Fast("pool-by-slices", one("MaxPool <kernel_shape = [5, 5]>", "float[N,2,H,W] x"), declines="large"),
    Fast("conv-by-taps", conv("group = 4, pads = [1, 0, 1, 2], strides = [2, 1]", 4, "4,1,3,3"), runs=SIZES),
    Fast("conv-by-taps", conv("group = 2", 4, "4,2,3,3"), declines="mixes channels"),
    Fast("conv-by-taps", conv("group = 2", 2, "4,1,3,3"), declines="several channels"),
    Fast("conv-by-product", conv('auto_pad = "SAME_LOWER", strides = [2, 2]', 8, "4,8,3,2"), runs=SIZES),
    Fast("conv-by-product", conv("dilations = [2, 1]", 3, "4,3,2,2"), runs=SIZES),
    Fast("conv-by-product", conv("pads = [1, 0, 1, 2], strides = [2, 3]", 1, "4,1,3,2"), runs=SIZES),
    Fast("conv-by-product", conv("pads = [4, 4, 4, 4]", 2, "4,2,9,8"), runs=SIZES),
    Fast(
        "conv-by-product",
        one("Conv <strides = [5]>", "float[N,1,T] x, float[6,1,10] k"),
        runs=[{"N": 2, "T": 34}, {"N": 1, "T": 10}, {"N": 0, "T": 15}],
    ),
    Fast(
        "conv-by-product",
        one('Conv <auto_pad = "SAME_UPPER", strides = [1, 2, 1]>', "float[N,2,3,H,W] x, float[3,2,2,3,4] K"),
        runs=SIZES,
    ),
    Fast(
        "conv-by-product",
        one("Conv <pads = [2, 1]>", "float[N,2,T] x, float[4,2,3] K, float[4] B"),
        runs=[{"N": 2, "T": length} for length in (0, 1, 5)],
    ),
    Fast(
        "conv-by-product",
        CONV_IN_A_BRANCH,
        runs=[{"c": c, "N": 2, "T": length} for c in (True, False) for length in (1, 5)],
    ),
    Fast(
        "conv-by-product",
        CONV_IN_A_LOOP,
        runs=[{"trips": trips, "N": rows, "T": 4} for trips in (0, 1, 3) for rows in (0, 1, 2)],
    ),
    Fast("conv-by-product", conv("group = 2", 4, "4,2,3,3"), declines="groups"),
    Fast("gemm-layout", one("Gemm <transB = 1>", "float[N,20] x, float[30,20] W, float[30] B")),
    Fast("gemm-layout", one("Gemm <transB = 1>", "float[N,20] x, float[30,20] w"), declines="no constant"),
    Panels(one("MatMul", "float[N,T,256] x, float[256,512] W")),
    Panels(one("MatMul", "float[K] x, float[256,512] W"), runs=[{"K": 256}]),
    Panels(one("Gemm <transB = 1>", "float[N,4099] x, float[32,4099] W, float[32] B")),
    Panels(one("Gemm", "float[9,256] x, float[256,512] W")),
    Panels(one("Conv <pads = [1, 1, 1, 1]>", "float[N,64,H,W] x, float[256,64,3,3] K"), runs=SIZES),
    Panels(IN_A_BRANCH, runs=[{"c": c, "N": rows} for c in (True, False) for rows in (0, 1, 11)]),
    Panels(IN_A_LOOP, runs=[{"trips": trips, "N": rows} for trips in (0, 1, 3) for rows in (0, 1, 11)]),
    Panels(one("MatMul", "float[N,256] x, float[256,256] W"), declines="small"),
    Panels(one("MatMul", "float[N,256] x, float[256,520] W"), declines="evenly"),
    Panels(one("Gemm <transA = 1>", "float[256,N] x, float[256,512] W"), declines="transposes"),
    Panels(SHARED, declines="shared"),
    Fast("constant-layout", "(float[N,20] x, float[30,20] W) => (y) {t = Transpose(W) y = MatMul(x, t)}"),
    Fast("constant-layout", one("Transpose", "float[N,2] x"), declines="no constant"),
]
