from decompositions.row import Row, one


def reduce(name, type, axes, attrs="keepdims = 0"):
    constant = f"int64[{len(axes)}] axes = {{{', '.join(map(str, axes))}}}"
    return one(f"Reduce{name} <{attrs}>", f"{type} x, axes", constants=constant)


COUNT = """(float[N] x) => (y) {
    n = Shape(x) flags = ConstantOfShape <value = bool[1] {0}> (n) others = Not(flags)
    ones = Cast <to = 7> (others) y = ReduceSum <keepdims = 0> (ones) }"""
REPEATED = """(int64[N,1] x) => (y) <int64[2] s = {1, 32}, int64 two = {2}> {
    wide = Expand(x, s) small = Less(wide, two) ones = Cast <to = 7> (small)
    y = ReduceSum <keepdims = 0> (ones) }"""
AXES = [{"axes": [0, -1]}, {"axes": [1, 0], "N": 1}, {"axes": [2, 1], "N": 4}]
NORM = "float[N,3,H,W] x, float[3] SCALE, float[3] B"

ROWS = [
    Row("reduction", reduce("Prod", "float[N,M,3]", [0, 2]), "rejected", opset=18),
    Row("reduction", reduce("Max", "float[N,2,2]", [-1, 0]), opset=18),
    Row(
        "reduction",
        reduce("LogSumExp", "float[2,2]", [1]),
        opset=18,
        runs=[{"x": [[900, 901], [-900, -901]]}],
    ),
    Row("reduction", reduce("Mean", "int32[N,3]", [1]), opset=18),
    Row("reduction", reduce("L2", "double[N,1]", [1], "keepdims = 1"), opset=18),
    Row("reduction", reduce("Min", "bool[N,3]", [1]), opset=20),
    Row("reduction", one("ReduceL1 <keepdims = 0>", "float[N,3,2] x, int64[2] axes"), opset=18, runs=AXES),
    Row("reduction", reduce("Sum", "float[N,2]", [1]), declines="plain form"),
    Row("generated-operand", COUNT, "rejected"),
    Row("generated-operand", reduce("Sum", "float[N,2]", [1]), declines="reads data"),
    Row("expanded-operand", REPEATED, "rejected"),
    Row("expanded-operand", one("ReduceSum", "int64[N,2] x"), declines="whole tensor"),
    Row("last-extreme", one("ArgMax <axis = 1, select_last_index = 1>", "int32[N,M] x"), "wrong"),
    Row("last-extreme", one("ArgMin <axis = 1>", "float[N,M] x"), declines="first index"),
    Row(
        "cumulative",
        one("CumSum <exclusive = 1, reverse = 1>", "float[N,M] x, int64 axis"),
        "rejected",
        runs=[{"axis": 0}, {"axis": -1}, {"axis": 1, "M": 1}, {"axis": 0, "N": 0}],
    ),
    Row("cumulative", one("CumProd", "float[N,M] x, axis", constants="int64 axis = {1}"), opset=26),
    Row("cumulative", one("CumSum", "float[N] x, axis", constants="int64 axis = {0}"), declines="plain form"),
    Row("instance-normalization", one("InstanceNormalization", NORM), "wrong"),
    Row(
        "instance-normalization", one("InstanceNormalization", NORM.replace("H,W", "2,2")), declines="static"
    ),
    Row("layer-normalization", one("LayerNormalization", "float[N,4] x, float[4] W", 2), "rejected"),
    Row("layer-normalization", one("LayerNormalization", "float[N,4] x, float[4] W"), declines="plain form"),
    Row("lp-normalization", one("LpNormalization", "float[2,2] x"), "wrong", runs=[{"x": [[0, 0], [3, 4]]}]),
    Row("lrn", one("LRN <size = 3, alpha = 0.5>", "float[N,C,H,2] x"), "rejected"),
    Row("lrn", one("LRN <size = 3>", "float[1,4,2,2] x"), declines="plain form"),
    Row("function-body", one("RMSNormalization", "float[N,M,4] x, float[4] W"), "rejected", opset=23),
    Row(
        "function-body",
        one("SoftmaxCrossEntropyLoss", "float[N,4,3] x, int64[N,3] z"),
        runs=[{"N": 1}, {"N": 3}],
    ),
    Row(
        "function-body",
        one("Attention <is_causal = 1>", "float[N,4,T,8] q, float[N,2,T,8] k, float[N,2,T,8] v"),
        opset=23,
    ),
]
