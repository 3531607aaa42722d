from decompositions.row import Row, one

PAD = "(float[N] x) => (float[?] y) <int64[2] p = {2, 1}> {y = Pad <mode = %s> (x, p)}"
SQUEEZE = "(float[M,%s] x) => (float[M] y) <int64[1] one = {1}> {y = Squeeze(x, one)}"
STRIDED = (
    "(float[1,2,%d] x, float[3,2,3] W) => (float[1,3,?] y) {y = Conv <strides = [2], pads = [1, 1]> (x, W)}"
)
ROTATED = """(float[N,4] x) => (float[?,4] y)
    <int64[1] z = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] far = {99}> {
    rest = Slice(x, one, far, z) a = Slice(rest, z, two, one) b = Slice(rest, two, far, one)
    n = Neg(b) y = Concat <axis = 1> (n, a) }"""

ROWS = [
    Row(
        "reflect-pad",
        one('Pad <mode = "reflect">', "float[1,576] x, p", 1, "int64[4] p = {0, 0, 0, 64}"),
        "rejected",
    ),
    Row("reflect-pad", PAD % '"reflect"', runs=[{"N": 3}, {"N": 6}]),
    Row("reflect-pad", PAD % '"constant"', declines="does not reflect"),
    Row("dynamic-squeeze", SQUEEZE % "N", runs=[{"M": m, "N": 1} for m in (0, 1, 3)]),
    Row(
        "dynamic-squeeze",
        one("Squeeze", "float[N,8,T] x, a", 1, "int64[1] a = {-1}"),
        "rejected",
        runs=[{"T": 1}],
    ),
    Row("dynamic-squeeze", SQUEEZE % 1, declines="axes are static"),
    Row("strided-conv", STRIDED % 2, "rejected"),
    Row("strided-conv", STRIDED % 5, declines="several windows"),
    Row("negated-slice", ROTATED, "wrong", runs=[{"N": 3}, {"N": 2}]),
    Row("negated-slice", ROTATED.replace("N,4", "3,4"), declines="static"),
    Row(
        "dynamic-broadcast",
        "(float[N] x, float[M] z) => (float[?] y) {y = Add(x, z)}",
        "wrong",
        runs=[{"N": 3, "M": 1}, {"N": 1, "M": 3}, {"N": 0, "M": 1}, {"N": 2, "M": 2}],
    ),
    Row(
        "dynamic-broadcast",
        one("Expand", "float[N] x, int64[1] s"),
        runs=[{"N": n, "s": [s]} for n, s in ((1, 3), (3, 3), (3, 1))],
    ),
    Row("dynamic-broadcast", "(float[N] x) => (float[N] y) {y = Add(x, x)}", declines="no dynamic size"),
    Row(
        "constant-scatter",
        "(int64[N] x) => (int64[N] y) <int64[1] i = {0}, int64[1] u = {7}> {y = ScatterElements(x, i, u)}",
        "wrong",
        also_skip=("scatter-in-place",),
    ),
    Row(
        "constant-scatter",
        "(int64[N] x, int64[1] u) => (int64[N] y) <int64[1] i = {0}> {y = ScatterElements(x, i, u)}",
        declines="at run time",
    ),
    Row(
        "vector-lengths",
        "(float[2] x, int64[K] r) => (float[?] y) {y = Tile(x, r)}",
        "rejected",
        runs=[{"r": [3]}],
    ),
    Row(
        "vector-lengths",
        "(float[6] x, int64[K] r) => (float[?,?] y) {y = Reshape(x, r)}",
        runs=[{"r": [2, 3]}],
    ),
    Row("vector-lengths", "(int64[K] r) => (float[?,?] y) {y = ConstantOfShape(r)}", runs=[{"r": [2, 3]}]),
    Row("vector-lengths", one("Pad", "float[2] x, int64[K] r"), runs=[{"r": [2, 1]}]),
    Row("vector-lengths", one("Slice", "float[4,3] x, int64[K] a, int64[K] b"), runs=[{"a": [1], "b": [3]}]),
    Row(
        "vector-lengths",
        "(float[2] x, int64[1] r) => (float[?] y) {y = Tile(x, r)}",
        declines="static length",
    ),
]
