from math import inf

from decompositions.row import Row, graph, one

FAR = 2**63 - 1
BOUNDS = "int64[1] start, int64[1] end, int64[1] axes, int64[1] step"
SLICES = [
    {"start": [start], "end": [end], "axes": [axis], "step": [step], "N": size}
    for size in (0, 1, 5)
    for start, end, axis, step in [
        (FAR, -FAR, 0, -1),
        (1, FAR, 0, 2),
        (-2, 0, 1, -2),
        (3, 1, 0, 1),
        (-9, 9, -1, 3),
    ]
]
PADS = [{"p": pads, "N": 5} for pads in ([0, 1, 2, 0], [-1, 0, 2, 1], [2, -1, -2, 0], [0, 0, 0, 0])]
FIRST_ROWS = graph(
    "int64[N,T] t, float[4,8] table, float[8,8] w",
    """v = Slice(t, zero, three, zero); e = Gather(table, v)
    tail = Slice(e, last, far, one); y = MatMul(tail, w)""",
    """int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}, int64[1] last = {-1},
    int64[1] far = {9223372036854775807}""",
)
EVERY_OTHER = """(float[N] x, int64[K] i) => (y)
    <int64[1] zero = {0}, int64[1] two = {2}, int64[1] far = {99}> {
    evens = Slice(x, zero, far, zero, two) y = Gather(evens, i) }"""
RANGES = [dict(zip("abc", bounds)) for bounds in [(1, 8, 3), (5, 0, 1), (4, -3, -2), (2, 3, 1)]]
APPENDING = """(float[N,M] x, float[1,K] z, int64 n) => (float[?,?] y)
    <int64[4] p = {0, 1, 1, 0}, int64[4] q = {0, 1, 0, 0}> { first = Pad(x, p) row = Pad(z, q)
    y = Loop(n, "", first) <body = b (int64 i, bool c, float[?,?] v) => (bool d, float[?,?] w) {
        d = Identity(c) w = Concat <axis = 0> (v, row) }> }"""
TWICE = """(float[N] x, int64[K] i, float[K] u, float[K] v) => (float[N] y, float[N] z) {
    n = Shape(x) sevens = ConstantOfShape <value = float[1] {7}> (n)
    y = ScatterElements(sevens, i, u) w = Neg(i) z = ScatterElements(sevens, w, v) }"""
THEN_PAD = """(float[N,2] x, int64[K,2] i, float[K,2] u) => (float[?,?] y) <int64[4] p = {1, 1, 1, 1}> {
    s = ScatterElements(x, i, u) y = Pad(s, p) }"""
TWO_NON_ZEROS = """(float[N] x) => (y, u) <float low = {-0.5}, float high = {0.5}> {
    a = Greater(x, low) y = NonZero(a) b = Greater(x, high) u = NonZero(b) }"""
THREE_FULL_MASKS = """(float[B,1,N] x) => (y, u, v) <float p = {50}, float q = {60}, float r = {70}> {
    a = Less(x, p) y = NonZero(a) b = Less(x, q) u = NonZero(b) c = Less(x, r) v = NonZero(c) }"""
NECK = """(float[N,4,H,W] x, float[2,4,1,3] K) => (float[N,6,1,W] y)
    <int64[3] flat = {0, 2, -1}, int64[1] two = {2}> {
    p = Tanh(x) c = Conv <pads = [0, 1, 0, 1]> (p, K) f = Reshape(c, flat)
    t = Transpose <perm = [0, 2, 1]> (f) e = Tanh(t) one = Constant <value_ints = [1]> ()
    r = Unsqueeze(e, one) u = Transpose <perm = [0, 3, 1, 2]> (r) y = Concat <axis = 1> (p, u) }"""
LENGTHS = [
    {"N": 0, "k": [0]},
    {"N": 1, "k": [1]},
    {"N": 40, "k": [40]},
    {"N": 9000, "k": [7]},
    {"N": 99, "k": [0]},
]

ROWS = [
    Row(
        "scatter-flags",
        one('ScatterElements <reduction = "add">', "bool[N] x, int64[K] i, bool[K] u"),
        "wrong",
        runs=[{"x": [True, False, False], "i": [0, 1, 1, 2], "u": [True, True, True, False]}],
    ),
    Row("scatter-flags", one("ScatterElements", "bool[3] x, int64[2] i, bool[2] u"), declines="adds no"),
    Row("general-slice", one("Slice", f"float[N,4] x, {BOUNDS}"), "rejected", runs=SLICES),
    Row(
        "general-slice",
        one(
            "Slice",
            "float[N] x, a, b, _, s",
            constants="int64[1] a = {99}, int64[1] b = {-99}, int64[1] s = {-2}",
        ),
    ),
    Row("general-slice", one("Slice", "float[N] x, int64[1] a, int64[1] b"), declines="steps forwards"),
    Row(
        "run-time-axes",
        one("Unsqueeze", "float[N,2] x, int64[2] a"),
        "rejected",
        runs=[{"a": [0, -1]}, {"a": [2, 1]}],
    ),
    Row(
        "run-time-axes", one("Squeeze", "float[N,M,1] x, int64[1] a"), runs=[{"a": [-1]}, {"a": [0], "N": 1}]
    ),
    Row(
        "run-time-axes", one("Unsqueeze", "float[N] x, a", constants="int64[1] a = {0}"), declines="constant"
    ),
    Row("general-pad", one("Pad", "float[N,3] x, int64[4] p"), "fails", runs=PADS),
    *(
        Row("general-pad", one(f'Pad <mode = "{mode}">', "float[N,3] x, int64[4] p"), opset=19, runs=PADS)
        for mode in ("edge", "reflect", "wrap")
    ),
    Row("general-pad", one("Pad", "float[N] x, p", constants="int64[2] p = {1, 2}"), declines="only adds"),
    Row(
        "general-range",
        one("Range", "float a, float b, float c"),
        "fails",
        runs=[*RANGES, {"a": 0, "b": 1, "c": 0.04}],
    ),
    Row("general-range", one("Range", "int32 a, int32 b, int32 c"), runs=RANGES),
    Row("general-range", one("Range", "int64 a, int64 b, c", 1, "int64 c = {2}"), declines="whole steps"),
    Row("non-zero", TWO_NON_ZEROS, "wrong", runs=[{"N": size} for size in (9, 1, 0)]),
    Row("non-zero", THREE_FULL_MASKS, "wrong", runs=[{"B": 1, "N": size} for size in (9, 15)]),
    Row("non-zero", one("NonZero", "int32[N,2,M] x")),
    Row("compress", one("Compress <axis = 1>", "float[N,6] x, bool[2,M] keep"), runs=[{"M": 1}, {"M": 4}]),
    Row(
        "compress",
        one("Compress <axis = 1>", "float[N,6] x, bool[M] keep"),
        "rejected",
        runs=[{"M": 6}, {"M": 1}],
    ),
    Row(
        "top-k",
        "(float[N] x, int64[1] k) => (int64[?] i) {v, i = TopK(x, k)}",
        "rejected",
        runs=[*LENGTHS, {"x": [-inf, 1, inf, 1, -inf], "k": [5]}],
    ),
    Row("top-k", one("TopK <axis = 0, largest = 0>", "int32[N,2] x, int64[1] k", 2), runs=LENGTHS),
    Row("top-k", one("TopK", "uint8[2,700] x, k", 2, "int64[1] k = {5}")),
    Row("unique", one("Unique", "int64[N] x", 4), "rejected", runs=[{"N": 9}, {"N": 1}]),
    Row("unique", one("Unique <axis = 1, sorted = 0>", "int64[2,N] x", 4), runs=[{"N": 19}]),
    Row("gather-from-view", EVERY_OTHER, "rejected", runs=[{"N": 9, "K": count} for count in (20, 1, 0)]),
    Row(
        "flat-gather",
        FIRST_ROWS,
        "wrong",
        runs=[{"N": rows, "T": 1} for rows in (5, 1, 0)] + [{"N": 2, "T": 3}],
    ),
    Row("flat-gather", one("Gather", "float[4,8] x, int64[N,T] i"), declines="no dynamic size"),
    Row("gather-from-view", one("Gather", "float[N] x, int64[K] i"), declines="no gaps"),
    Row(
        "scatter-nd",
        one('ScatterND <reduction = "add">', "float[N,4,2] x, int64[K,2] i, float[K,2] u"),
        runs=[{"N": 4, "K": count} for count in (5, 1, 0)] + [{"N": 4, "K": 1, "i": [[-1, -2]]}],
    ),
    Row(
        "scatter-nd",
        one('ScatterND <reduction = "add">', "float[4,4,2] x, int64[3,2] i, float[3,2] u"),
    ),
    Row(
        "scatter-extreme",
        one('ScatterElements <reduction = "max">', "float[N] x, int64[K] i, float[K] u"),
        "rejected",
        opset=18,
        runs=[{"N": 4, "K": 9}],
    ),
    Row("scatter-extreme", one("ScatterElements", "float[4] x, int64[K] i, float[K] u"), declines="extreme"),
    Row(
        "scatter-nd",
        TWICE.replace("ScatterElements", "ScatterND").replace("int64[K] i", "int64[K,1] i"),
        "wrong",
        runs=[{"N": 9, "K": 2, "i": [[1], [2]]}],
    ),
    Row("scatter-in-place", TWICE, "wrong", runs=[{"N": 9, "K": 2, "i": [1, 2]}, {"N": 1, "K": 0}]),
    Row("scatter-in-place", THEN_PAD, "rejected", runs=[{"N": 4, "K": 1}, {"N": 4, "K": 0}]),
    Row("scatter-in-place", one("ScatterElements", "float[4] x, int64[K] i, float[K] u"), declines="static"),
    Row(
        "concat-fixing-a-size",
        NECK,
        "rejected",
        runs=[{"N": 2, "H": 1, "W": 5}, {"N": 1, "H": 1, "W": 1}],
        function="concat_fixing_a_size",
    ),
    Row(
        "concat-fixing-a-size",
        APPENDING,
        runs=[{"N": rows, "M": 3, "K": 3, "n": 2} for rows in (2, 0)],
        function="append_in_a_loop",
    ),
    Row(
        "concat-fixing-a-size", one("Concat <axis = 0>", "float[N,2] x, float[1,2] z"), declines="less static"
    ),
    Row("depth-to-space", one('DepthToSpace <blocksize = 3, mode = "CRD">', "float[N,18,H,W] x"), "wrong"),
    Row("depth-to-space", one("DepthToSpace <blocksize = 2>", "float[N,8,H,W] x")),
    Row("depth-to-space", one("DepthToSpace <blocksize = 2>", "float[1,8,2,2] x"), declines="plain form"),
    Row(
        "space-to-depth",
        one('SpaceToDepth <blocksize = 2, mode = "CRD">', "float[N,2,4,2] x"),
        "wrong",
        opset=28,
    ),
    Row("space-to-depth", one("SpaceToDepth <blocksize = 2>", "float[1,2,4,2] x"), declines="plain form"),
    Row("reverse-sequence", one("ReverseSequence", "float[4,4] x, int64[4] lengths"), "rejected"),
    Row("reverse-sequence", one("ReverseSequence", "float[4,N,2] x, int64[N] lengths")),
    Row(
        "tensor-scatter",
        one("TensorScatter", "float[N,2,6,2] x, float[N,2,T,2] u, int64[N] i"),
        "rejected",
        opset=24,
        runs=[{"N": 2, "T": 3}, {"N": 1, "T": 1}],
    ),
    Row(
        "array-feature-extractor",
        one("ai.onnx.ml.ArrayFeatureExtractor", "float[N,4] x, int64[2] i"),
        "rejected",
    ),
]
