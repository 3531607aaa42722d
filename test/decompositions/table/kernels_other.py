"""The kernels for quantised products, norms, spectra and copies."""

import numpy as np

from decompositions.row import graph, one
from decompositions.table.kernels import IMAGES, ROW_COUNTS, Fast

_ROUNDING = "com.microsoft.MatMulNBits <K = 300, bits = 4, accuracy_level = 4"

QUANTIZED = [
    Fast(
        "integer-product",
        graph(
            "uint8[N,37] x, uint8 z, int8[37,33] A, uint8[37,17] B, uint8[17] Z",
            "y0 = MatMulInteger(x, A, z); y1 = MatMulInteger(x, B, z, Z)",
        ),
        runs=ROW_COUNTS,
    ),
    Fast(
        "integer-product",
        graph(
            "uint8[N,6,H,W] x, uint8 z, uint8[17,6,3,3] A, uint8[4,3,2,1] B, uint8[6,1,3,3] C, uint8 Z",
            """y0 = ConvInteger <pads = [1, 1, 1, 1]> (x, A, z, Z); y1 = ConvInteger <group = 2> (x, B, z, Z)
            y2 = ConvInteger <group = 6, strides = [2, 2]> (x, C, z, Z)""",
        ),
        runs=IMAGES[:2] + IMAGES[3:],
    ),
    Fast("integer-product", one("MatMulInteger", "uint8[N,37] x, uint8[37,33] w, uint8 z, uint8[33] v")),
    Fast("integer-product", one("MatMulInteger", "uint8[N,4] x, uint8[4,M] w"), declines="static shape"),
    Fast(
        "quantized-product",
        graph(
            """uint8[N,5,H,W] x, uint8 z, float scale, int8[7,5,3,3] K, float[7] Scales, uint8[N,9] v,
            int8[9,7] M""",
            """a = DequantizeLinear(x, scale, z); k = DequantizeLinear <axis = 0> (K, Scales); y0 = Conv(a, k)
            b = DequantizeLinear(v, scale, z); m = DequantizeLinear <axis = 1> (M, Scales)
            y1 = MatMul(b, m)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "quantized-product",
        graph(
            "uint8[N,9] v, float scale, int8[9,7] M, float[9] Scales",
            "b = DequantizeLinear(v, scale); m = DequantizeLinear <axis = 0> (M, Scales); y = MatMul(b, m)",
        ),
        declines="vary along the sum",
    ),
    Fast(
        "packed-product",
        graph(
            """float[N,300] x, uint8[33,10,16] A, float[330] Scales, uint8[165] Z, uint8[17,10,32] B,
            float[170] Scales8""",
            """y0 = com.microsoft.MatMulNBits <K = 300, N = 33, block_size = 32, bits = 4> (x, A, Scales)
            y1 = com.microsoft.MatMulNBits <K = 300, N = 33, block_size = 32, bits = 4> (x, A, Scales, Z)
            y2 = com.microsoft.MatMulNBits <K = 300, N = 17, block_size = 32, bits = 8> (x, B, Scales8)""",
        ),
        runs=ROW_COUNTS,
    ),
    Fast(
        "packed-product",
        graph(
            "float[N,300] x, int8[300,33] A, uint8[17,300] B, float[33] Scales, float Scale, uint8 Z",
            """a = DequantizeLinear <axis = 1> (A, Scales); y0 = MatMul(x, a)
            b = DequantizeLinear(B, Scale, Z); t = Transpose(b); y1 = MatMul(x, t)""",
        ),
        runs=ROW_COUNTS,
    ),
    Fast(
        "packed-product",
        graph(
            """float[N,300] x, uint8[33,10,16] A, float[330] Scales, uint8[165] Z, uint8[64,19,8] B,
            float[1216] Scales16, uint8[5,3,64] C, float[15] Scales128""",
            f"""y0 = {_ROUNDING}, N = 33, block_size = 32> (x, A, Scales, Z)
            y1 = {_ROUNDING}, N = 64, block_size = 16> (x, B, Scales16)
            y2 = {_ROUNDING}, N = 5, block_size = 128> (x, C, Scales128)""",
        ),
        runs=ROW_COUNTS,
        # A few activations lie so near the middle of two bytes that they round the other way.
        tolerance=1e-2,
    ),
    Fast(
        "packed-product",
        one(
            "com.microsoft.MatMulNBits <K = 32, N = 2, block_size = 16, bits = 4>",
            "float[N,32] x, uint8[2,2,8] A, float[4] Scales, _, int32[32] groups",
        ),
        declines="reordered",
    ),
]

_WIDE = [dict(zip("NT", sizes)) for sizes in [(2, 7), (1, 1), (0, 3), (3, 16), (2, 33), (1, 9000), (70, 1)]]

ROWS_AND_COPIES = [
    Fast(
        "row-kernels",
        graph(
            "float[N,T,35] x, float[35] S, float[35] B",
            """y0 = Softmax <axis = 1> (x); y1 = Softmax(x); y2 = LayerNormalization(x, S, B)
            y3 = ReduceMean <axes = [1]> (x); y4 = ReduceMean <axes = [1, 2], keepdims = 0> (x)
            y5 = Neg(x)""",
        ),
        runs=[
            *_WIDE,
            {"x": [[[np.nan] + [0] * 34, [np.inf] + [0] * 34, [-np.inf] * 35, [-np.inf] * 34 + [1]]]},
        ],
    ),
    Fast(
        "row-kernels",
        graph(
            "float[N,17,T] x, float[17] S, float[17] B, float[17,17,1] K",
            """y0 = InstanceNormalization(x, S, B); c = Conv(x, K); y1 = InstanceNormalization(c, S, B)
            y2 = LogSoftmax(x); y3 = Softmax <axis = 1> (c)""",
        ),
        runs=[run for run in _WIDE if run["T"] > 1],
    ),
    Fast("row-kernels", one("Softmax", "double[N,3] x"), declines="not of float32"),
    Fast(
        "fft-kernel",
        graph(
            "float[N,T,2] x, float[N,T,1] r, int64 n",
            "y0 = DFT(x); y1 = DFT <inverse = 1> (x); y2 = DFT <onesided = 1> (r); y3 = DFT(r, n)",
        ),
        runs=[
            {"N": n, "T": t, "n": length}
            for n, t, length in [(2, 64, 5), (1, 1, 2), (3, 7, 32), (1, 300, 301)]
        ],
        # onnxruntime's own transform of such a length is off by a thousandth.
        tolerance=5e-3,
    ),
    Fast(
        "fft-kernel",
        graph("float[N,T,1] x, float[512] Window", "y = STFT(x, step, Window)", "int64 step = {200}"),
        runs=[{"N": 2, "T": 1000}, {"N": 1, "T": 512}],
    ),
    Fast("fft-kernel", one("DFT", "float[N,400,1] x"), declines="short"),
    Fast(
        "scatter-kernel",
        graph(
            "float[N,4,19] x, int64[K,2] i, float[K,19] u, int32[M,2,3] j, float[M,2,3] v",
            """y0 = ScatterND <reduction = "add"> (x, i, u); y1 = ScatterND(x, i, u); n = Neg(j)
            y2 = ScatterElements <axis = 1, reduction = "mul"> (x, n, v)""",
        ),
        runs=[{"N": 4, "K": 9, "M": 3}, {"N": 1, "K": 1, "M": 0, "i": [[-1, -4]]}, {"N": 0, "K": 0, "M": 0}],
    ),
    Fast(
        "scatter-kernel",
        graph(
            "float[N,12,15] x",
            "y = Col2Im <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 0, 1]> (x, image, block)",
            "int64[2] image = {7, 6}, int64[2] block = {3, 2}",
        ),
        opset=18,
    ),
    Fast(
        "scatter-kernel",
        graph(
            "float[N,12,114] x",
            "y = Col2Im <dilations = [1, 2], pads = [1, 2, 0, 0]> (x, image, block)",
            "int64[2] image = {7, 19}, int64[2] block = {3, 2}",
        ),
        opset=18,
    ),
    Fast("scatter-kernel", one("ScatterElements", "bool[N] x, int64[K] i, bool[K] u"), declines="rare type"),
    Fast(
        "copy-kernels",
        graph(
            "float[N,T,35] x, int8[N,9,T] i",
            """y0 = Transpose <perm = [1, 0, 2]> (x); y1 = Transpose <perm = [2, 0, 1]> (x); y2 = Transpose(i)
            n = Neg(x); y3 = Concat <axis = 1> (x, n); y4 = Concat <axis = 2> (n, x, n)
            y5 = Tile(x, times)""",
            "int64[3] times = {2, 1, 3}",
        ),
        runs=_WIDE,
    ),
    Fast("copy-kernels", one("Transpose", "float[2,3] x"), declines="small"),
]

_TIES = [[np.inf, 1, np.inf, -np.inf, -np.inf], [0, -0.0, 0, 0, -0.0], [-np.inf] * 5]
_LENGTHS = (0, 1, 7, 8, 9, 63, 64, 65, 5000)

ORDERS = [
    Fast(
        "extreme-by-reductions",
        graph(
            "float[N,T] x, int32[N,T] i",
            """y0 = ArgMax <axis = 1> (x); y1 = ArgMin <axis = -1, keepdims = 0, select_last_index = 1> (x)
            y2 = ArgMax <axis = 0, select_last_index = 1> (i); y3 = ArgMin <axis = 1> (i)""",
        ),
        runs=[*(run for run in _WIDE if run["N"]), {"x": _TIES}],
    ),
    Fast(
        "extreme-by-reductions",
        graph("float[N,5] x, float[N,37,T] z", "y0 = Hardmax(x); y1 = Hardmax <axis = 1> (z)"),
        runs=[*_WIDE, {"x": _TIES}],
    ),
    Fast("extreme-by-reductions", one("Hardmax", "float[N,T] x"), declines="may be empty"),
    Fast(
        "positions-kernel",
        graph(
            "bool[T] m, float[T,3] x",
            "y0 = NonZero(m); r = Relu(x); y1 = NonZero(r); y2 = Compress <axis = 0> (x, m)",
        ),
        runs=[*({"T": length} for length in _LENGTHS), *({"T": 70, "m": [m] * 70} for m in (False, True))],
    ),
    Fast("positions-kernel", one("NonZero", "float[0,2] x"), declines="no vector"),
    Fast(
        "heap-kernel",
        graph(
            "float[T] x, int64[T] i, int32[2,300] j",
            """n = Shape(x); y0, y1 = TopK(x, n); m = Shape(i); y2, y3 = TopK <largest = 0> (i, m)
            y4, y5 = TopK(j, all); r = Round(x); y6, y7, y8, y9 = Unique(r)""",
            "int64[1] all = {300}",
        ),
        runs=[
            *({"T": length} for length in _LENGTHS[1:]),
            {"x": [1e-42, -np.inf, 0, np.inf, -1e-42, -3e38], "i": [2**63 - 1, -1, 2**32, -(2**63), 0, -1]},
        ],
    ),
]

ROWS = QUANTIZED + ROWS_AND_COPIES + ORDERS
