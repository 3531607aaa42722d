"""The kernels for a CPU. Sizes lie at 0, 1, and around the tiles of every vector width."""

from functools import partial

import numpy as np

from decompositions.row import Row, graph, one

# Long sums round differently in onnxruntime.
Fast = partial(Row, for_iree=True, tolerance=1e-3)
ROW_COUNTS = [{"N": count} for count in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 97, 200)]
IMAGES = [dict(zip("NHW", sizes)) for sizes in [(2, 7, 8), (1, 3, 3), (0, 4, 5), (1, 17, 33)]]
MATRICES = [
    dict(zip("BMKN", sizes))
    for sizes in [(2, 7, 5, 17), (1, 1, 1, 1), (3, 1, 33, 70), (1, 3, 0, 4), (0, 2, 2, 2), (1, 200, 600, 33)]
]
HEADS = [
    dict(zip("BLS", sizes))
    for sizes in [
        (2, 5, 7),
        (1, 1, 1),
        (1, 3, 1700),
        (1, 33, 49),
        (2, 17, 97),
        (1, 4, 0),
        (1, 0, 3),
        (0, 2, 2),
    ]
]
STEPS = [dict(zip("TN", sizes)) for sizes in [(5, 2), (1, 1), (9, 3), (2, 7)]]

IN_A_BRANCH = """(bool c, float[N,20,T] x, float[20,20,3] K, float[20,20] W) => (y) {
    y = If(c) <then_branch = t () => (a) {a = Conv <pads = [1, 1]> (x, K)},
        else_branch = e () => (b) {b = MatMul(W, x)}>}"""
IN_A_LOOP = """(int64 trips, float[N,40] x, float[40,40] W) => (y) <float tame = {0.05}> {
    y = Loop(trips, "", x) <body = b (int64 i, bool go, float[N,40] v) => (bool on, float[N,40] next) {
        on = Identity(go) p = MatMul(v, W) next = Mul(p, tame)}>}"""


PRODUCTS = [
    Fast(
        "weight-panels",
        graph(
            "float[N,37] x, float[37,1] A, float[37,15] B, float[37,33] C, float[37,999] D, float16[37,9] H",
            """y0 = MatMul(x, A); y1 = MatMul(x, B); y2 = MatMul(x, C); y3 = MatMul(x, D)
            w = Cast <to = 1> (H); y4 = MatMul(x, w)""",
        ),
        runs=ROW_COUNTS,
    ),
    Fast("weight-panels", IN_A_LOOP, runs=[{"trips": t, "N": n} for t in (0, 1, 3) for n in (0, 1, 11)]),
    Fast("weight-panels", one("MatMul", "float[N,4] x, float[4,4] w"), declines="no constant"),
    Fast(
        "gemm-layout",
        graph(
            "float[N,20] x, float[20,N] t, float[30,20] W, float[30] B",
            """y0 = Gemm <transB = 1> (x, W, B)
            y1 = Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (t, W, B)""",
        ),
    ),
    Fast("gemm-layout", one("Gemm", "double[N,2] x, double[2,3] W"), declines="not of float32"),
    Fast(
        "matrix-product",
        graph(
            "float[B,M,K] a, float[B,K,N] b, float[B,N,K] c, float[K,B,M] d, float[K,N] e",
            """y0 = MatMul(a, b); t = Transpose <perm = [0, 2, 1]> (c); y1 = MatMul(a, t)
            u = Transpose <perm = [1, 2, 0]> (d); y2 = MatMul(u, b); y3 = MatMul(a, e)
            p = MatMul(u, t); y4 = Transpose <perm = [1, 0, 2]> (p)""",
        ),
        runs=MATRICES,
    ),
    Fast("matrix-product", one("MatMul", "float[N,4] x, float[4] v"), declines="vector"),
    Fast(
        "fused-result",
        graph(
            "float[N,17] x, float[17,17] W, float[17] B",
            """p = MatMul(x, W); q = Add(p, B); r = Add(q, x); y0 = Relu(r)
            s = MatMul(y0, W); y1 = Clip(s, low, high)""",
            "float low = {-1}, float high = {6}",
        ),
        runs=[*ROW_COUNTS, {"x": [[np.nan] + [1] * 16, [np.inf] + [0] * 16, [1] * 17]}],
    ),
    Fast(
        "fused-result",
        graph("float[N,4] x, float[4,4] W", "y0 = MatMul(x, W); y1 = Relu(y0)"),
        declines="no kernel",
    ),
    Fast("constant-layout", graph("float[N,20] x, float[30,20] W", "t = Transpose(W); y = MatMul(x, t)")),
    Fast("constant-layout", one("Transpose", "float[N,2] x"), declines="no constant"),
    Fast(
        "tied-embedding",
        graph("int64[N] i, float[301,24] W", "e = Gather(W, i); t = Transpose(W); y = MatMul(e, t)"),
        runs=[{"i": ids} for ids in ([], [300], [0, -1, 17, -301, 32])],
    ),
    Fast("tied-embedding", one("Gather", "float[301,24] W, int64[N] i"), declines="not multiplied"),
]

CONVS = [
    Fast(
        "conv-by-product",
        graph(
            """float[N,6,H,W] x, float[4,6,3,2] A, float[17,6,2,2] B, float[6,3,3,3] C, float[33,6,1,1] D,
            float[4,6,9,8] E, float[4] F""",
            """y0 = Conv <auto_pad = "SAME_LOWER", strides = [2, 2]> (x, A, F)
            y1 = Conv <dilations = [2, 1]> (x, B)
            y2 = Conv <group = 2, pads = [1, 0, 1, 2], strides = [2, 3]> (x, C); y3 = Conv(x, D)
            y4 = Conv <pads = [4, 4, 4, 4]> (x, E, F)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "conv-by-product",
        graph(
            "float[N,1,T] x, float[6,1,10] k, float[N,2,3,T,4] v, float[3,2,2,3,4] K",
            """y0 = Conv <strides = [5]> (x, k)
            y1 = Conv <auto_pad = "SAME_UPPER", strides = [1, 2, 1]> (v, K)""",
        ),
        runs=[{"N": 2, "T": 34}, {"N": 1, "T": 10}, {"N": 0, "T": 15}],
    ),
    Fast(
        "conv-by-product", IN_A_BRANCH, runs=[{"c": c, "N": 2, "T": t} for c in (True, False) for t in (1, 5)]
    ),
    Fast("conv-by-product", one("Conv", "float[1,2,5] x, float[M,2,3] k"), declines="dynamic sizes"),
    Fast(
        "conv-by-taps",
        graph(
            "float[N,35,H,W] x, float[35,1,3,3] K, float[35] B",
            """y0 = Conv <group = 35, pads = [1, 0, 1, 2], strides = [2, 1]> (x, K, B)
            c = Conv <group = 35, pads = [2, 2, 2, 2], dilations = [2, 2]> (x, K); y1 = Relu(c)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "conv-by-taps", one("Conv <group = 2>", "float[N,4,T] x, float[4,2,3] K"), declines="mixes channels"
    ),
    Fast(
        "conv-by-taps", one("Conv <group = 2>", "float[N,2,T] x, float[4,1,3] K"), declines="several channels"
    ),
    Fast(
        "pool-by-slices",
        graph(
            "float[N,17,H,W] x",
            """y0 = MaxPool <kernel_shape = [3, 2], strides = [2, 1]> (x)
            y1 = MaxPool <kernel_shape = [3, 3], pads = [1, 1, 1, 1], ceil_mode = 1, strides = [2, 2]> (x)
            y2 = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x)""",
        ),
        runs=IMAGES,
    ),
    Fast("pool-by-slices", one("MaxPool <kernel_shape = [2]>", "uint8[N,2,T] x"), declines="not of float32"),
    Fast(
        "global-pool",
        graph("float[N,2,H,W] x", "y0 = GlobalMaxPool(x); y1 = GlobalAveragePool(x)"),
        runs=IMAGES,
    ),
    Fast(
        "conv-layout",
        graph(
            "float[N,3,H,W] x, float[5,3,1,1] A, float[4,10,1,1] B, float[5] Scale, float[5] C",
            """c = Conv(x, A); n = BatchNormalization(c, Scale, C, C, Scale); s = Sigmoid(n)
            j = Concat <axis = 1> (c, s); p = Pad <mode = "edge"> (j, pads); g = Gather <axis = 2> (p, picks)
            y0 = Conv(g, B); y1 = ReduceMean <axes = [2, 3]> (s)""",
            "int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 2}, int64[3] picks = {0, -1, 0}",
        ),
        runs=IMAGES[:2] + IMAGES[3:],
    ),
    Fast("conv-layout", one("Relu", "float[N,2,T] x"), declines="no operand"),
]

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
    Fast("integer-product", one("MatMulInteger", "uint8[N,4] x, uint8[4,4] w"), declines="no constant"),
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
        one(
            "com.microsoft.MatMulNBits <K = 32, N = 2, block_size = 16, bits = 4>",
            "float[N,32] x, uint8[2,2,8] A, float[4] Scales, _, int32[32] groups",
        ),
        declines="reordered",
    ),
]

_HEADS = "float[B,L,2,20] q, float[B,S,2,20] k, float[B,2,S,70] v"
_SCORES = """a = Transpose <perm = [0, 2, 1, 3]> (q); b = Transpose <perm = [0, 2, 3, 1]> (k)
            s = MatMul(a, b)
    """
_GROUPED = """com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2, do_rotary = 1"""


def _step(batch, past, new, lengths=None):
    lengths = [past + new - 1] * batch if lengths is None else lengths
    return {"B": batch, "P": past, "L": new, "last": lengths, "total": past + new}


ATTENTION = [
    Fast(
        "attention-kernel",
        graph(
            f"{_HEADS}, float[B,1,1,S] mask, bool[L,S] sees",
            _SCORES
            + """d = Div(s, root); h = Where(sees, d, hidden); m = Add(mask, h); p = Softmax(m)
            o = MatMul(p, v)
            y = Transpose <perm = [0, 2, 1, 3]> (o)""",
            "float root = {4.5}, float hidden = {-inf}",
        ),
        runs=HEADS,
    ),
    Fast(
        "attention-kernel",
        graph(
            "float[B,L,8] q, float[B,8,S] k, float[B,S,3] v, float[C,M,T] mask",
            """s = MatMul(q, k); m = Add(s, mask); p = Softmax(m); n = IsNaN(p); w = Where(n, zero, p)
            y = MatMul(w, v)""",
            "float zero = {0}",
        ),
        runs=[
            {"B": 1, "L": 1, "S": 50, "C": 3, "M": 6, "T": 1},
            {"B": 2, "L": 18, "S": 50, "C": 1, "M": 1, "T": 50},
            {
                "B": 1,
                "L": 5,
                "S": 2,
                "mask": [[[0, 0], [-np.inf] * 2, [np.inf, 0], [np.nan, 0], [-np.inf, 0]]],
            },
            {"B": 1, "L": 2, "S": 2, "mask": [[[-np.inf] * 2, [np.nan, 0]]]},
            {"B": 1, "L": 4, "S": 60, "mask": [[[-np.inf] * 59 + [0]]]},
        ],
    ),
    Fast(
        "attention-kernel",
        graph(_HEADS, _SCORES + "y0 = Softmax(s); y1 = MatMul(y0, v)"),
        declines="another op",
    ),
    Fast(
        "fused-result",
        graph(_HEADS, _SCORES + "y0 = Softmax(s); y1 = MatMul(y0, v)"),
        runs=[*HEADS, {"B": 1, "L": 200, "S": 300}],
    ),
    Fast(
        "cache-kernel",
        graph(
            """float[B,L,256] x, float[B,2,P,32] k, float[B,2,P,32] v, int32[B] last, int32 total,
            float[80,16] Cos, float[80,16] Sin, float[80,8] C, float[80,8] S""",
            f"""y0, y1, y2 = {_GROUPED}> (x, "", "", k, v, last, total, Cos, Sin)
            y3, y4, y5 = {_GROUPED}, rotary_interleaved = 1> (x, "", "", k, v, last, total, C, S)""",
        ),
        runs=[_step(1, 0, 1), _step(2, 0, 19), _step(2, 60, 1), _step(1, 3, 5), _step(2, 6, 1, [2, 6])],
    ),
    Fast(
        "cache-kernel",
        one(
            "com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1, softcap = 5.0>",
            "float[1,L,32] x, _, _, float[1,1,P,8] k, float[1,1,P,8] v, int32[1] last, int32 total",
            3,
        ),
        declines="rare form",
    ),
]

_LENGTHS = [{"T": 4, "N": 4, "n": [4, 0, 1, 3]}, {"T": 1, "N": 1, "n": [1]}, {"T": 6, "N": 2, "n": [6, 6]}]
_BOXES = [
    dict(zip(["B", "C", "N", "cap", "overlap"], run)) for run in [(2, 3, 40, 5, 0.1), (1, 1, 1, 9, 0.5)]
]
_BOXES += [
    dict(zip(["B", "C", "N", "cap", "overlap"], run)) for run in [(1, 2, 0, 3, 0.5), (1, 2, 300, 2**62, 0.3)]
]
_BOXES += [
    {"B": 1, "C": 1, "N": 5, "cap": cap, "overlap": 0.0, "s": [[[1, 2, 2, 1, 2]]]} for cap in (0, -1, 4)
]

LOOPS = [
    Fast(
        "recurrent-kernel",
        graph(
            """float[T,N,3] x, int32[N] n, float[2,68,3] W, float[2,68,17] ScaleR, float[2,136] B,
            float[2,N,17] h, float[2,N,17] c""",
            'y0, y1, y2 = LSTM <hidden_size = 17, direction = "bidirectional"> (x, W, ScaleR, B, n, h, c)',
        ),
        runs=_LENGTHS,
    ),
    Fast(
        "recurrent-kernel",
        graph(
            """float[T,N,3] x, float[1,15,3] W, float[1,15,5] R, float[1,30] B, float[1,N,5] h,
            float[1,33,3] U, float[1,33,33] ScaleR""",
            """y0, y1 = GRU <hidden_size = 5, linear_before_reset = 1> (x, W, R, B, "", h)
            y2, y3 = GRU <hidden_size = 5, direction = "reverse"> (x, W, R, B)
            y4, y5 = RNN <hidden_size = 33> (x, U, ScaleR)""",
        ),
        runs=STEPS,
    ),
    Fast(
        "recurrent-kernel",
        one(
            'RNN <hidden_size = 2, activations = ["Relu"]>', "float[T,N,3] x, float[1,2,3] W, float[1,2,2] R"
        ),
        declines="rare form",
    ),
    Fast(
        "suppression-kernel",
        graph(
            "float[B,N,4] b, float[B,C,N] s, int64 cap, float overlap, float least",
            """y0 = NonMaxSuppression(b, s, cap, overlap); a = Abs(b)
            y1 = NonMaxSuppression <center_point_box = 1> (a, s, cap, overlap, least)""",
        ),
        runs=_BOXES,
    ),
    Fast(
        "heap-kernel",
        graph(
            "float[N,T] x, int64[1] k",
            """y0, y1 = TopK(x, k); r = Round(x); t = Transpose(r)
            y2, y3 = TopK <axis = 0, largest = 0> (t, k)""",
        ),
        runs=[
            {"N": n, "T": t, "k": [k]}
            for n, t, k in [(2, 9, 9), (1, 1, 1), (0, 3, 2), (3, 5, 0), (2, 5000, 300)]
        ],
    ),
    Fast("heap-kernel", graph("float[N,9] x", "y0, y1 = TopK(x, k)", "int64[1] k = {2}"), declines="few"),
    Fast("suppression-kernel", one("NonMaxSuppression", "float[1,0,4] b, float[1,2,0] s"), declines="empty"),
]

_WIDE = [dict(zip("NT", sizes)) for sizes in [(2, 7), (1, 1), (0, 3), (3, 16), (2, 33), (1, 9000)]]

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
    Fast("row-kernels", one("ReduceMean <axes = [1]>", "float[N,3] x"), declines="short"),
    Fast(
        "stretch-kernel",
        graph("float[N,T] a, float[M,U] b, bool[M,1] c", "y0 = Add(a, b); y1 = Where(c, a, b)"),
        runs=[
            dict(zip("NTMU", sizes)) for sizes in [(1, 33, 5, 1), (2, 3, 2, 3), (4, 1, 1, 17), (0, 1, 1, 0)]
        ],
    ),
    Fast("stretch-kernel", one("Add", "float[N,3] a, float[3] b"), declines="no dynamic size"),
    Fast(
        "copy-kernels",
        graph(
            "float[N,T,35] x, int8[N,9,T] i",
            """y0 = Transpose <perm = [1, 0, 2]> (x); y1 = Transpose <perm = [2, 0, 1]> (x); y2 = Transpose(i)
            n = Neg(x); y3 = Concat <axis = 1> (x, n); y4 = Concat <axis = 2> (n, x, n)""",
        ),
        runs=_WIDE,
    ),
    Fast("copy-kernels", one("Transpose", "float[2,3] x"), declines="small"),
]

ROWS = PRODUCTS + CONVS + QUANTIZED + ATTENTION + LOOPS + ROWS_AND_COPIES
