"""The kernels for attention and for recurrent layers, and those that rank."""

import numpy as np

from decompositions.row import graph, one
from decompositions.table.kernels import HEADS, STEPS, Fast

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
            "float[B,L,16] q, float[B,S,16] k, float[B,S,16] v",
            """a = Mul(q, root); t = Transpose <perm = [0, 2, 1]> (k); b = Mul(t, root); s = MatMul(a, b)
            p = Softmax(s); y = MatMul(p, v)""",
            "float root = {0.6}",
        ),
        runs=HEADS,
    ),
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
        graph(
            f"{_HEADS}, float[B,1,1,S] mask",
            _SCORES
            + """t = Tanh(s); c = Mul(t, cap); m = Sub(c, mask); f = Max(m, low)
            p = Softmax(f); y = MatMul(p, v)""",
            "float cap = {7}, float low = {-3}",
        ),
        runs=HEADS,
    ),
    Fast(
        "attention-kernel",
        graph(_HEADS, _SCORES + "y0 = Softmax(s); y1 = MatMul(y0, v)"),
        declines="another op",
    ),
    Fast(
        "spelt-out-ops",
        graph(
            "float[N,T] x",
            """m = ReduceMax <axes = [1]> (x); d = Sub(x, m); e = Exp(d); s = ReduceSum(e, last)
            y0 = Div(e, s); r = Reciprocal(s); y1 = Mul(r, e)""",
            "int64[1] last = {-1}",
        ),
        runs=[{"N": 2, "T": 33}, {"N": 1, "T": 1}, {"N": 0, "T": 2}, {"x": [[-np.inf, 1e30], [np.inf, 0]]}],
    ),
    Fast(
        "spelt-out-ops",
        graph(
            "float[N,T] x",
            """m = ReduceMax <axes = [1]> (x); d = Sub(x, m); e = Exp(d)
            s = ReduceSum(e, first); y = Div(e, s)""",
            "int64[1] first = {0}",
        ),
        declines="does not end a Softmax",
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
# Ties within a vector of scores, and between vectors.
_BOXES += [{"B": 1, "C": 1, "N": 100, "cap": 90, "overlap": 1.0, "s": [[[1, -np.inf, np.inf, 1, 0] * 20]]}]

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
        "quantized-lstm-kernel",
        one(
            'com.microsoft.DynamicQuantizeLSTM <hidden_size = 10, direction = "bidirectional">',
            "float[T,N,3] x, int8[2,3,40] W, int8[2,10,40] R, float[2,80] B, _, float[2,N,10] h, _, _, "
            "s, z, s, z",
            3,
            "float[2] s = {0.01, 0.02}, int8[2] z = {0, 0}",
        ),
        runs=STEPS,
    ),
    Fast(
        "quantized-lstm-kernel",
        graph(
            "float[T,N,3] x, uint8[1,3,72] W, uint8[1,18,72] R, float[1,72] Scales",
            """s = Mul(Scales, tame); zeros = Expand(z, shape)
            y0, y1, y2 = com.microsoft.DynamicQuantizeLSTM <hidden_size = 18> (
                x, W, R, "", "", "", "", "", s, zeros, s, zeros)""",
            "float tame = {0.1}, uint8 z = {120}, int64[2] shape = {1, 72}",
        ),
        runs=STEPS,
    ),
    Fast(
        "quantized-lstm-kernel",
        one(
            "com.microsoft.DynamicQuantizeLSTM <hidden_size = 3>",
            "float[T,N,3] x, int8[1,3,12] W, int8[1,3,12] R, _, _, _, _, _, s, z, s, z",
            3,
            "float[1] s = {0.01}, int8[1] z = {0}",
        ),
        declines="odd",
    ),
    Fast(
        "quantized-lstm-kernel",
        one(
            "com.microsoft.DynamicQuantizeLSTM <hidden_size = 2>",
            "float[T,N,3] x, int8[1,3,8] W, int8[1,2,8] r, _, _, _, _, _, s, z, s, z",
            3,
            "float[1] s = {0.01}, int8[1] z = {0}",
        ),
        declines="at run time",
    ),
    Fast(
        "heap-kernel",
        graph(
            "int64[N,T] x, int32[N,T] z, int64[1] k",
            "y0, y1 = TopK <largest = 0> (x, k); y2, y3 = TopK(z, k)",
        ),
        runs=[
            {"N": 1, "T": 4, "k": [3], "x": [[2**63 - 1, 0, -(2**63), 0]]},
            {"N": 3, "T": 70, "k": [70]},
            {"N": 2, "T": 70, "k": [2]},
        ],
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
    Fast(
        "heap-kernel", graph("float[N,9] x", "y0, y1 = TopK(x, k)", "int64[1] k = {0}"), declines="no element"
    ),
    Fast("suppression-kernel", one("NonMaxSuppression", "float[1,0,4] b, float[1,2,0] s"), declines="empty"),
]

ROWS = ATTENTION + LOOPS
