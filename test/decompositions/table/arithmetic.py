from math import inf, nan

from decompositions.row import Row, one

EDGES = [{"x": [nan, inf, -inf, 0, -0.5, 200, -200, 3]}]
INTEGERS = [{"x": [200, 255, 7, 128], "z": [3, 200, 255, 128]}]
PAIR = "(uint8[4] x, uint8[4] z) => (y, u, v) {y = Div(x, z) u = Mod(x, z) v = Abs(x)}"
WIDE = [{"x": [2**64 - 1, 2**63, 5, 2**63 + 9], "z": [3, 2**63 + 1, 2**64 - 1, 2**63]}]
EINSUMS = """(float[A,3] x, float[B,3] z, float[3,3] w) => (float[?] y, float[?,?] u, float[?] v, float t) {
    y = Einsum <equation = "ij,ij->i"> (x, z) u = Einsum <equation = "bj,aj"> (x, z)
    v = Einsum <equation = "...j,jj,kj->..."> (x, w, z) t = Einsum <equation = "ii->"> (w) }"""
RESHAPE = "({} x) => (y) <int64[3] sizes = {{{}}}> {{y = Reshape <allowzero = {}> (x, sizes)}}"

ROWS = [
    Row("gemm", one("Gemm <alpha = 0.5, transB = 1>", "float[N,3] x, float[2,3] W"), "wrong"),
    Row(
        "gemm",
        one("Gemm <beta = 2.0>", "float[N,3] x, float[3,2] W, float[M,2] c"),
        runs=[{"N": 3, "M": 1}, {"N": 3, "M": 3}, {"N": 0, "M": 1}],
    ),
    Row("gemm", one("Gemm", "float[N,3] x, float[3,2] W, float[2] C"), declines="static"),
    Row("empty-product", one("MatMul", "float[2,3,0] x, float[0,7] z"), "rejected"),
    Row("empty-product", one("Gemm <transB = 1>", "float[N,0] x, float[7,0] z, float[7] C")),
    Row("empty-product", one("MatMul", "float[N,1,2,3] x, float[M,3,0] z")),
    Row("empty-product", one("MatMul", "int32[N,0] x, int32[0] z"), runs=[{"N": 0}]),
    Row("empty-product", one("MatMul", "float[2,N] x, float[N,7] z"), declines="may have elements"),
    Row("reshape-of-nothing", RESHAPE.format("float[0,2,3]", "0, 1, 3", 1), "rejected"),
    Row("reshape-of-nothing", RESHAPE.format("double[0,2,3]", "3, -1, 5", 0)),
    Row("reshape-of-nothing", RESHAPE.format("float[N,2,3]", "0, 1, 6", 0), declines="may have elements"),
    Row("batched-vector-product", one("MatMul", "float[3] x, float[N,3,2] z"), "rejected"),
    Row("batched-vector-product", one("MatMul", "float[N,2,3] x, float[3] z")),
    Row("batched-vector-product", one("MatMul", "float[N,3] x, float[3] z"), declines="no vector"),
    Row("einsum", EINSUMS, "rejected", runs=[{"A": 1, "B": 4}, {"A": 2, "B": 2}, {"A": 3, "B": 1}]),
    Row("clip", one("Clip", "float[8] x, float LOW"), "wrong", runs=EDGES),
    Row("clip", one("Clip", "uint8[N] x, uint8 LOW, uint8 high"), runs=[{"N": 9, "high": 250}]),
    Row("extreme-of-nan", one("Max", "float[8] x, float[8] z"), "wrong", runs=EDGES),
    Row("extreme-of-nan", one("Min", "float[8] z, float[8] x"), runs=EDGES),
    Row("extreme-of-nan", one("Max", "int64[8] x, int64[8] z"), declines="not of two floats"),
    Row("pairwise", one("Mean", "float[1] x, float[1] z, float[N,2] w"), "rejected"),
    Row("pairwise", one("Max", "float[8] x, float[1] z, float[2,8] w"), runs=EDGES),
    Row("pairwise", one("Sum", "float[2] x, float[2] z"), declines="at most two"),
    Row("softsign", one("Softsign", "float[N] x"), "rejected"),
    Row("reciprocal", one("Reciprocal", "float[8] x"), runs=EDGES),
    Row("sign-of-nan", one("Sign", "float[8] x"), "wrong", runs=EDGES),
    Row("sign-of-nan", one("Sign", "int32[8] x"), declines="integers"),
    Row(
        "integer-cast",
        """(float[3] x, int64[2] z) => (uint8[3] y, uint32[3] u, int16[2] v, uint64[2] w) {
        y = Cast <to = 2> (x) u = Cast <to = 12> (x) v = Cast <to = 5> (z) w = Cast <to = 13> (z) }""",
        "rejected",
        runs=[{"x": [0, 127.9, 255], "z": [-3, 40000]}],
    ),
    Row("integer-cast", one("Cast <to = 6>", "float[3] x"), declines="has this cast"),
    Row("bit-cast", one("BitCast <to = 12>", "float[N] x"), "rejected", opset=26),
    Row("cast-of-an-input", one("Cast <to = 3>", "uint8[N] x"), "wrong"),
    Row("cast-of-an-input", one("Cast <to = 6>", "uint8[N] x"), declines="changes bits"),
    Row("integer-neg", one("Neg", "int64[2] x"), "wrong", runs=[{"x": [2**40 + 1, -5]}]),
    Row("integer-neg", one("Neg", "float[2] x"), declines="floats"),
    Row("unsigned", PAIR, "wrong", runs=INTEGERS),
    Row("unsigned", PAIR.replace("uint8", "uint64"), runs=WIDE),
    Row("unsigned", PAIR.replace("uint8", "int8"), declines="has a sign"),
    Row(
        "vector-division",
        "(int64[N] x, int64[N] z) => (int64[N] y, int64[N] u) {y = Div(x, z) u = Mod(x, z)}",
        runs=[{"x": [7, -7, 0], "z": [2, 2, -3]}, {"x": [5], "z": [-2]}, {"N": 0}],
    ),
    Row("vector-division", one("Div", "int64[N] x, int64 z"), declines="one divisor"),
    Row(
        "wide-shift",
        one('BitShift <direction = "LEFT">', "uint32[3] x, uint32[3] z"),
        "wrong",
        runs=[{"x": [1, 1, 1], "z": [31, 32, 33]}],
    ),
    Row("wide-shift", one('BitShift <direction = "LEFT">', "uint32[3] x, uint32[3] Z"), declines="in range"),
    Row(
        "integer-pow",
        one("Pow", "int64[3] x, float[3] z"),
        "wrong",
        runs=[{"x": [3, 7, 4], "z": [0.5, 2, 0.5]}],
    ),
    Row("integer-pow", one("Pow", "float[3] x, two", constants="float two = {2}"), declines="floats"),
    Row(
        "determinant",
        one("Det", "float[2,2] x"),
        "wrong",
        runs=[{"x": [[0, 1], [1, 0]]}, {"x": [[0, 0], [0, 1]]}],
    ),
    Row("determinant", one("Det", "float[N,2,4,4] x")),
    Row("binarizer", one("ai.onnx.ml.Binarizer <threshold = 0.5>", "float[N,2] x"), "rejected"),
    Row(
        "tf-idf-vectorizer",
        one(
            """TfIdfVectorizer <mode = "TFIDF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 1,
            ngram_counts = [0, 2], ngram_indexes = [1, 0, 3, 2], pool_int64s = [1, 2, 0, 1, 2, 2],
            weights = [0.5, 1.0, 2.0, 3.0]>""",
            "int64[N,T] x",
        ),
        "rejected",
        runs=[{"N": 2, "T": 9}, {"N": 1, "T": 1}],
    ),
    Row(
        "dropout", one("Dropout <seed = 3>", "float[N] x, float ratio", 2), "rejected", runs=[{"ratio": 0.5}]
    ),
    Row(
        "multinomial",
        one("Multinomial <sample_size = 3>", "float[2,3] x"),
        "wrong",
        runs=[{"x": [[-99, -1, -99], [0, -99, -99]]}],
    ),
]
