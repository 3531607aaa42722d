from functools import partial

from decompositions.row import Row, one

Fast = partial(Row, for_iree=True)
SIZES = [{"N": 2, "H": 7, "W": 8}, {"N": 1, "H": 3, "W": 3}, {"N": 0, "H": 4, "W": 5}]


def conv(attrs, channels, weights):
    return one(f"Conv <{attrs}>", f"float[N,{channels},H,W] x, float[{weights}] K, float[4] B")


ROWS = [
    Fast("global-pool", one("GlobalMaxPool", "float[N,2,H,W] x"), runs=SIZES),
    Fast(
        "pool-by-slices",
        one("MaxPool <kernel_shape = [3, 2], strides = [2, 1]>", "float[N,2,H,W] x"),
        runs=SIZES,
    ),
    Fast("pool-by-slices", one("MaxPool <kernel_shape = [5, 5]>", "float[N,2,H,W] x"), declines="large"),
    Fast("conv-by-taps", conv("group = 4, pads = [1, 0, 1, 2], strides = [2, 1]", 4, "4,1,3,3"), runs=SIZES),
    Fast("conv-by-taps", conv("group = 2", 4, "4,2,3,3"), declines="mixes channels"),
    Fast("conv-by-product", conv('auto_pad = "SAME_LOWER", strides = [2, 2]', 8, "4,8,3,2"), runs=SIZES),
    Fast("conv-by-product", conv("dilations = [2, 1]", 3, "4,3,2,2"), runs=SIZES),
    Fast("conv-by-product", conv("group = 2", 4, "4,2,3,3"), declines="groups"),
    Fast("gemm-layout", one("Gemm <transB = 1>", "float[N,20] x, float[30,20] W, float[30] B")),
    Fast("gemm-layout", one("Gemm <transB = 1>", "float[N,20] x, float[30,20] w"), declines="no constant"),
    Fast("constant-layout", "(float[N,20] x, float[30,20] W) => (y) {t = Transpose(W) y = MatMul(x, t)}"),
    Fast("constant-layout", one("Transpose", "float[N,2] x"), declines="no constant"),
]
