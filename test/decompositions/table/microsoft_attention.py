"""The rarer operand forms of onnxruntime's attention ops, and the layers of linear attention."""

import numpy as np

from decompositions.row import Row, one
from decompositions.table.microsoft import DECODING, GROUPED, HEADS, MS, PAST, TOKENS

CROSS = "float[N,T,4] q, float[N,S,4] k, float[N,S,4] v"
PADDED_PROMPT = {"N": 2, "T": 4, "P": 0, "last": [0, 3], "total": 4}
TABLES = "float[9,8] COS, float[9,8] SIN"
STEPS = [{"N": 2, "T": 3}, {"N": 1, "T": 1}, {"N": 1, "T": 0}]


def grouped(attributes, inputs=GROUPED):
    return one(f"{MS}GroupQueryAttention <{HEADS}, {attributes}>", inputs, 3)


ROWS = [
    Row(
        "multi-head-attention",
        one(MS + "MultiHeadAttention <num_heads = 2, unidirectional = 1>", f"{CROSS}, _, int32[M] mask"),
        runs=[
            {"N": 2, "T": 3, "S": 4, "mask": [4, 2, 0, 3, 6, 0, 4, 8]},
            {"N": 1, "T": 3, "S": 2, "mask": [9]},
        ],
    ),
    Row(
        "multi-head-attention",
        one(MS + "MultiHeadAttention <num_heads = 2>", f"{CROSS}, _, _, _, {PAST.replace(',8]', ',2]')}"),
        declines="has no present",
    ),
    Row(
        "fused-attention",
        one(MS + "Attention <num_heads = 2>", "float[N,T,4] x, float[4,12] W, float[12] B, int32[M] mask"),
        runs=[{"N": 2, "T": 3, "mask": mask} for mask in ([3, 2], [3, 2, 1, 0], [3, 2, 1, 1, 0, 0, 0, 0])],
    ),
    Row(
        "fused-attention",
        one(MS + "Attention <num_heads = 2>", "float[N,T,4] x, float[4,12] W, float[12] B, int32[M,S] mask"),
        runs=[{"N": 2, "T": 2, "mask": mask} for mask in ([[0, 1], [1, 1]], [[0], [1]], [[0]])],
    ),
    Row("group-query-attention", grouped("causal = 0"), runs=[*DECODING, PADDED_PROMPT]),
    Row(
        "group-query-attention",
        grouped("local_window_size = 2", f"{GROUPED}, _, _, _, float[1,4,T,S] bias"),
        runs=[
            PADDED_PROMPT | {"S": 4},
            DECODING[1] | {"bias": np.full([1, 4, 1, 5], -np.inf)},
            DECODING[3] | {"S": 4},
        ],
    ),
    Row(
        "group-query-attention",
        grouped(
            "do_rotary = 1, rotary_interleaved = 1, local_window_size = 2",
            "float[N,T,256] qkv, _, _, float[N,2,P,32] pk, float[N,2,P,32] pv, int32[N] last, int32 total, "
            f"{TABLES}, int64[N,T] at, _, float[4] SINK",
        ),
        runs=[*DECODING, PADDED_PROMPT],
    ),
    Row(
        "group-query-attention",
        grouped("scale = 0.5", GROUPED.replace("T,16", "L,16")),
        runs=[
            {"N": 2, "T": 3, "L": 0, "P": 3, "last": [1, 2], "total": 3},
            {"N": 1, "T": 1, "L": 0, "P": 5, "last": [2], "total": 3},
            DECODING[2] | {"L": 2},
        ],
    ),
    Row("group-query-attention", grouped("sliding_window_cache = 1"), declines="sliding_window_cache"),
    Row(
        "rotary-embedding",
        one(
            MS + "RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 4>",
            "float[N,T,16] x, int64[N,T] at, float[9,4] COS, float[9,4] SIN",
        ),
        runs=TOKENS,
    ),
    Row(
        "rotary-embedding",
        one(
            MS + "RotaryEmbedding <num_heads = 1, rotary_embedding_dim = 3>",
            "float[N,T,4] x, int64[N,T] at, float[9,1] COS, float[9,1] SIN",
        ),
        declines="odd number",
    ),
    *(
        Row(
            "multimodal-rotary-embedding",
            one(
                f"{MS}MRotaryEmbedding <num_heads = 2, mrope_section = [4, 3, 1], {attributes}>",
                f"float[N,T,40] x, int64[3,N,T] at, {TABLES}",
            ),
            upstream,
            declines,
            runs=TOKENS,
        )
        for attributes, upstream, declines in [
            ("rotary_embedding_dim = 16, scale = 2.0", "rejected", None),
            ("rotary_embedding_dim = 16, mrope_layout = 1, interleaved = 1", None, None),
            ("rotary_embedding_dim = 16, mrope_layout = 2", None, "mrope_layout"),
        ]
    ),
    Row(
        "linear-attention",
        one(
            MS + "LinearAttention <q_num_heads = 2, kv_num_heads = 4>",
            "float[N,T,6] q, float[N,T,6] k, float[N,T,8] v, float[N,4,3,2] past, float[N,T,4] decay, "
            "float[N,T,4] beta",
            2,
        ),
        "rejected",
        runs=STEPS,
        tolerance=1e-3,
    ),
    Row(
        "linear-attention",
        one(
            MS + 'LinearAttention <q_num_heads = 4, kv_num_heads = 2, update_rule = "gated">',
            "float[N,T,12] q, float[N,T,6] k, float[N,T,4] v, _, float[N,T,6] decay",
            2,
        ),
        runs=STEPS,
    ),
    Row(
        "linear-attention",
        one(MS + "LinearAttention <q_num_heads = 1, kv_num_heads = 1, state_window = 2>", CROSS, 2),
        declines="only on GPUs",
    ),
    Row(
        "linear-attention-gate",
        one(MS + "LinearAttentionGate", "float[N,T,4] a, float[4] BIAS, float[4] FACTOR, float[N,T,4] b", 2),
        "rejected",
        runs=[*STEPS, {"N": 1, "T": 1, "a": [[[-200, 0, 30, 200]]]}],
    ),
    Row("gated-rms-norm", one(MS + "GatedRMSNorm", "float[N,6] x, float[3] G, float[N,6] gate"), "rejected"),
    Row(
        "gated-rms-norm",
        one(MS + 'GatedRMSNorm <activation = "relu">', "float[N,6] x, float[3] G, float[N,6] gate"),
        declines="its activation is relu",
    ),
    Row(
        "causal-conv",
        one(
            MS + 'CausalConvWithState <activation = "silu", dilation = 2>',
            "float[N,2,T] x, float[2,1,3] W, float[2] B, float[N,2,4] past",
            2,
        ),
        "rejected",
        runs=[*STEPS, {"N": 1, "T": 7}],
    ),
    Row(
        "causal-conv",
        one(MS + "CausalConvWithState <channels_last = 1>", "float[N,T,2,3] x, float[6,1,2] W", 2),
        runs=STEPS,
    ),
    Row(
        "causal-conv",
        one(MS + "CausalConvWithState <state_window = 2>", "float[N,2,T] x, float[2,1,3] W", 2),
        declines="state_window",
    ),
]
