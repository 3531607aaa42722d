"""Pieces of ONNX text that several tests use."""


def if_(result, condition, then_code, else_code):
    """The code of the then branch sets `RESULT_a`, and that of the else branch `RESULT_b`."""
    return (
        f"{result} = If({condition}) <then_branch = t () => ({result}_a) {{{then_code}}}, "
        f"else_branch = e () => ({result}_b) {{{else_code}}}>\n"
    )


def tanh_or_neg(result="y", condition="c", source="x"):
    return if_(result, condition, f"{result}_a = Tanh({source})", f"{result}_b = Neg({source})")


def squeeze_if_one(result="r", source="x"):
    """What PyTorch exports for `source.squeeze(1)`. It needs the constant `one`."""
    test = (
        f"{result}_size = Shape <start = 1, end = 2> ({source}) {result}_is_one = Equal({result}_size, one)\n"
    )
    return test + if_(
        result, f"{result}_is_one", f"{result}_a = Squeeze({source}, one)", f"{result}_b = Identity({source})"
    )


CONSTANTS = "<int64[1] one = {1}, int64[1] flat = {-1}>"
PLAIN_IF = f"main (bool c, float[N] x) => (float[N] y) {{{tanh_or_neg()}}}"
# The else branch would give the output another rank, so it is pruned with a check.
CHECKED = f"main (float[N,C,4] x) => (float[N,4] y) {CONSTANTS} {{{squeeze_if_one()} y = Relu(r)}}"
TWO_RANKS = f"""main (float[N,C] x) => (float[?] y) {CONSTANTS}
    {{{squeeze_if_one()} p = Softmax(r) y = Reshape(p, flat)}}"""
# Both ranks reach an output that declares none.
UNREPAIRABLE = f"main (float[N,C] x) => (float[] y) {CONSTANTS} {{{squeeze_if_one('y')}}}"
TWO_RESULTS = """main (bool c, float[?,?] x, float[?,?] z) => (float[?,?] y, float[?,?] u) {
    y, u = If(c) <then_branch = t () => (a, b) {a = Tanh(x) b = Sin(z)},
                  else_branch = e () => (p, q) {p = Identity(x) q = Identity(z)}> }"""
