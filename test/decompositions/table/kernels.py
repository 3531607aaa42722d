"""The products and windows for a CPU. Sizes lie at 0, 1, and around the tiles of every vector width."""

from functools import partial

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
    Fast("gemm-layout", one("Gemm", "double[N,2] x, double[2,3] w"), declines="not of float32"),
    Fast(
        "weight-panels",
        graph(
            "double[N,600] x, double[600,1] A, double[600,75] B, double[9,600] C, double[9] D",
            """y0 = MatMul(x, A); p = MatMul(x, B); y1 = Relu(p)
            y2 = Gemm <transB = 1, alpha = 0.3> (x, C, D)""",
        ),
        runs=ROW_COUNTS,
    ),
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
    Fast(
        "matrix-product", one("MatMul", "float[K] v, float[B,K,N] x"), runs=[*MATRICES, {"K": 40, "N": 1200}]
    ),
    Fast("matrix-product", one("MatMul", "float[N,4] x, float[4] v"), declines="vector"),
    Fast(
        "product-in-floats",
        graph(
            "uint8[B,M,K] a, uint8[K,N] b, uint8 p, uint8 q, uint8[B,M,9] c, uint8[B,9,N] d",
            "y0 = MatMulInteger(a, b, p, q); y1 = MatMulInteger(c, d)",
        ),
        runs=[
            # With no depth, onnxruntime leaves its result unwritten.
            *(sizes for sizes in MATRICES if sizes["K"]),
            # An odd sum past 2**24, which no float32 holds.
            {"B": 1, "M": 1, "N": 1, "a": [[[255] * 1001]], "b": [[255]] * 1001, "p": 0, "q": 0},
        ],
    ),
    Fast("product-in-floats", one("MatMulInteger", "uint8[N,K] a, uint8[K] v"), declines="vector"),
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
            float[9,6,9,8] E, float[4] F, float[9] G""",
            """y0 = Conv <auto_pad = "SAME_LOWER", strides = [2, 2]> (x, A, F)
            y1 = Conv <dilations = [2, 1]> (x, B)
            y2 = Conv <group = 2, pads = [1, 0, 1, 2], strides = [2, 3]> (x, C); y3 = Conv(x, D)
            y4 = Conv <pads = [4, 4, 4, 4]> (x, E, G)""",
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
    Fast(
        "conv-by-product",
        graph(
            """float[N,19,H,W] x, float[35,19,3,3] A, float[16,19,3,3] B, float[35] C, float[N,33,H,W] z,
            float[9,33,3,2] D, float[1,150,H,W] deep, float[8,150,3,3] Scales""",
            """y0 = Conv <pads = [1, 1, 1, 1]> (x, A, C)
            y1 = Conv <pads = [2, 3, 4, 3], dilations = [2, 3]> (x, B)
            y2 = Conv <pads = [7, 1, 7, 0], dilations = [7, 1], strides = [1, 2]> (z, D)
            y3 = Conv <pads = [1, 1, 1, 1]> (deep, Scales)""",
        ),
        runs=[*IMAGES, {"N": 3, "H": 1, "W": 1}, {"N": 1, "H": 40, "W": 37}],
    ),
    Fast(
        "conv-by-product",
        graph(
            "float[N,48,H,W] x, float[48,16,3,3] A, float[64,24,3,3] B",
            """y0 = Conv <group = 3, pads = [1, 1, 1, 1]> (x, A); y1 = Conv <group = 2> (x, B)
            y2 = Conv <group = 3, pads = [1, 1, 1, 1], strides = [2, 2]> (x, A)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "conv-by-product",
        graph(
            """float[N,19,T] x, float[35,19,3] A, float[16,19,7] B, float[35] C, float[N,70,T,1] z,
            float[130,70,5,1] Scales, float[N,16,1,T] v, float[16,16,1,11] D""",
            """y0 = Conv <pads = [1, 1]> (x, A, C); y1 = Conv <pads = [20, 3], dilations = [3]> (x, B)
            y2 = Conv <pads = [0, 0, 4, 0]> (z, Scales); y3 = Conv <pads = [0, 5, 0, 5]> (v, D)""",
        ),
        runs=[{"N": n, "T": t} for n, t in [(0, 4), (1, 1), (3, 2), (1, 24), (1, 25), (2, 301)]],
    ),
    Fast(
        "conv-by-product",
        one("Conv <pads = [1, 0, 0, 2]>", "float[N,3,H,W] x, float[M,3,P,Q] k, float[M] b"),
        runs=[
            dict(zip("NHWMPQ", sizes))
            for sizes in [(2, 7, 8, 17, 3, 2), (1, 1, 1, 1, 1, 1), (0, 4, 4, 2, 5, 6)]
        ],
    ),
    Fast(
        "conv-by-product",
        one('Conv <auto_pad = "SAME_UPPER">', "float[1,2,5] x, float[2,2,K] k"),
        declines="dynamic size",
    ),
    Fast(
        "conv-by-planes",
        graph(
            """float[N,3,H,W] x, float[3,1,5,4] A, float[3] B, float[2,3,1,1] C, float[1,3,2,3] k,
            float[N,70,H,W] z, float[1,70,3,3] Scales""",
            """y0 = Conv <group = 3, pads = [2, 2, 2, 1]> (x, A, B); y1 = Conv(x, C)
            y2 = Conv <dilations = [2, 1], pads = [0, 0, 1, 0]> (x, k)
            y3 = Conv <auto_pad = "SAME_LOWER"> (z, Scales)""",
        ),
        runs=[*IMAGES, {"N": 2, "H": 2, "W": 3}, {"N": 1, "H": 50, "W": 83}],
    ),
    Fast(
        "conv-by-planes",
        graph(
            "float[N,1,T] x, float[1,1,600] Scales, float[N,4,3,T,4] v, float[6,2,2,3,1] K",
            "y0 = Conv(x, Scales); y1 = Conv <group = 2, dilations = [1, 9, 1]> (v, K)",
        ),
        runs=[{"N": 2, "T": length} for length in (600, 601, 727, 2647, 2649)],
    ),
    Fast("conv-by-planes", one("Conv <strides = [2]>", "float[N,1,T] x, float[1,1,3] K"), declines="strides"),
    Fast("conv-by-planes", one("Conv", "float[N,1,4] x, float[1,1,3] K"), declines="few pixels"),
    Fast("conv-by-planes", one("Conv", "float[N,40,T] x, float[1,40,1] K"), declines="move its channels"),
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
        "conv-by-taps",
        graph(
            """float[N,36,H,W] x, float[36,2,3,3] A, float[72,4,1,2] B, float[108,1,2,2] C, float[72] D,
            float[N,4,W] v, float[4,2,3] E""",
            """y0 = Conv <group = 18, pads = [1, 1, 1, 1]> (x, A); y1 = Conv <group = 9> (x, B, D)
            y2 = Conv <group = 36, strides = [2, 1]> (x, C); y3 = Conv <group = 2, strides = [2]> (v, E)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "conv-by-taps",
        graph(
            "float[N,24,H,W] x, float[24,8,3,3] A, float[24,1,5,5] B, float[N,12,W] v, float[12,1,9] C",
            """y0 = Conv <group = 3, pads = [1, 1, 1, 1]> (x, A)
            y1 = Conv <group = 24, pads = [2, 2, 2, 2]> (x, B)
            y2 = Conv <group = 12, pads = [9, 5], strides = [2], dilations = [2]> (v, C)""",
        ),
        runs=IMAGES,
    ),
    Fast(
        "conv-by-taps", one("Conv <group = 2>", "float[N,6,T] x, float[8,3,3] K"), declines="mixes channels"
    ),
    Fast(
        "conv-by-taps", one("Conv <group = 2>", "float[N,2,T] x, float[10,1,3] K"), declines="many channels"
    ),
    Fast(
        "pool-by-slices",
        graph(
            "float[N,2,H,W] x, float[N,1,W] v, float[N,1,3,H,W] cube, float[N,17,H,W] z, float[17,17,1,1] K",
            """y0 = MaxPool <kernel_shape = [2, 3], strides = [1, 3], pads = [1, 2, 0, 1]> (x)
            y1 = MaxPool <kernel_shape = [2, 2], dilations = [2, 2], pads = [1, 1, 1, 1]> (x)
            y2 = AveragePool <kernel_shape = [3], strides = [5], count_include_pad = 1, pads = [1, 1]> (v)
            y3 = AveragePool <kernel_shape = [2, 2, 2], strides = [2, 2, 2], ceil_mode = 1> (cube)
            c = Conv(z, K); y4 = MaxPool <kernel_shape = [3, 2], strides = [2, 1]> (c)
            y5 = AveragePool <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (c)""",
        ),
        runs=[*IMAGES, {"N": 1, "H": 4, "W": 2503}],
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
            "float[N,3,H,W] x, float[9,3,1,1] A, float[8,18,1,1] B, float[9] Scale, float[9] C",
            """c = Conv(x, A); n = BatchNormalization(c, Scale, C, C, Scale); s = Sigmoid(n)
            j = Concat <axis = 1> (c, s); p = Pad <mode = "edge"> (j, pads); g = Gather <axis = 2> (p, picks)
            y0 = Conv(g, B); y1 = ReduceMean <axes = [2, 3]> (s)""",
            "int64[8] pads = {0, 0, 1, 0, 0, 0, 0, 2}, int64[3] picks = {0, -1, 0}",
        ),
        runs=IMAGES[:2] + IMAGES[3:],
    ),
    Fast("conv-layout", one("Relu", "float[N,2,T] x"), declines="no operand"),
]

ROWS = PRODUCTS + CONVS
