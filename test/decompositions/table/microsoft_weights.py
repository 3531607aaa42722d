"""onnxruntime's mixtures of experts, and its ops on weights of few bits."""

import numpy as np

from decompositions.row import Row, one
from decompositions.table.microsoft import MS

# Equal logits, and logits that leave one expert alone.
ROUTES = [{"N": 5}, {"N": 1}, {"N": 0}, {"N": 2, "logits": [[1, 1, 1], [-np.inf, 0, -np.inf]]}]
EXPERTS = "float[N,4] x, float[N,3] logits, float[3,6,4] UP, float[3,6] B, float[3,4,6] DOWN, float[3,4] C"
GATED = 'activation_type = "swiglu", swiglu_fusion = 1, swiglu_limit = 0.5, activation_beta = 1.0'
BY_ROW = (
    "float[N,4] x, float[N,3] logits, uint8[3,6,2] UP, float[3,6] UP_SCALE, _, uint8[3,4,3] DOWN, "
    "float[3,4] DOWN_SCALE"
)
BY_BLOCK = (
    "float[N,48] x, float[N,3] logits, uint8[3,32,24] UP, float[3,32,3] UP_SCALE, float[3,32] B, "
    "uint8[3,48,8] DOWN, float[3,48,1] DOWN_SCALE, _, _, _, _, uint8[3,32,2] UP_ZERO, uint8[3,48,1] DOWN_ZERO"
)
BNB4 = "float[M,7] a, uint8[18] B, float[3] LARGEST"
N_BITS = "MatMulNBits <K = 40, N = 3, block_size = 16"
TABLES = "uint8[4,4] WORDS, uint8[9,4] PLACES, uint8[4,4] SEGMENTS, uint8[4] G, uint8[4] B"
PARAMETERS = ", ".join([*(f"float SCALE{n}" for n in range(5)), *(f"uint8 ZERO{n}" for n in range(5))])

ROWS = [
    Row("mixture-of-experts", one(MS + "MoE <k = 2>", EXPERTS), "rejected", runs=ROUTES),
    Row(
        "mixture-of-experts",
        one(MS + 'MoE <k = 2, activation_type = "gelu", normalize_routing_weights = 1>', EXPERTS),
        runs=ROUTES,
    ),
    Row(
        "mixture-of-experts",
        one(
            f"{MS}MoE <{GATED}>", "float[2,T,4] x, float[S,3] logits, float[3,4,12] UP, _, float[3,6,4] DOWN"
        ),
        runs=[{"T": 3, "S": 6}],
    ),
    Row("mixture-of-experts", one(MS + "MoE", f"{EXPERTS}, float[3,6,4] GATE"), declines="third product"),
    Row(
        "q-mixture-of-experts",
        one(f"{MS}QMoE <k = 2, block_size = 16, {GATED}>", BY_BLOCK),
        "rejected",
        runs=ROUTES,
    ),
    Row(
        "q-mixture-of-experts",
        one(MS + 'QMoE <k = 2, activation_type = "silu">', f"{BY_ROW}, {'_, ' * 7}float[N,3] shares"),
        runs=ROUTES,
    ),
    Row("q-mixture-of-experts", one(MS + 'QMoE <quant_type = "fp4">', BY_ROW), declines="fp4"),
    Row(
        "mat-mul-bnb4",
        one(MS + "MatMulBnb4 <K = 7, N = 5, block_size = 16, quant_type = 0>", BNB4),
        "rejected",
    ),
    Row("mat-mul-bnb4", one(MS + "MatMulBnb4 <K = 7, N = 5, block_size = 16, quant_type = 1>", BNB4)),
    Row(
        "mat-mul-bnb4",
        one(MS + "MatMulBnb4 <K = 5, N = 7, block_size = 16, quant_type = 1, transB = 0>", BNB4),
        declines="transB",
    ),
    Row(
        "mat-mul-n-bits",
        one(f"{MS}{N_BITS}>", "float[M,40] a, uint8[0,3,8] B, float[0] SCALES, _, _, float[3] BIAS"),
    ),
    Row(
        "mat-mul-n-bits",
        one(f"{MS}{N_BITS}, weight_prepacked = 1>", "float[M,40] a, uint8[3,3,8] B, float[9] SCALES"),
        declines="for a GPU",
    ),
    Row(
        "gather-block-quantized",
        one(
            MS + "GatherBlockQuantized <block_size = 16>",
            "uint8[4,24] W, int32[N] i, float[4,3] SCALES, uint8[4,2] ZEROS",
        ),
        runs=[{"i": [-5, -4, -1, 3, 4, 2**31 - 1]}],
    ),
    Row(
        "q-embed-layer-normalization",
        one(
            MS + "QEmbedLayerNormalization",
            f"int32[N,T] x, int32[N,T] z, {TABLES}, int32[N,T] mask, {PARAMETERS}",
            2,
        ),
        "rejected",
        runs=[{"N": 2, "T": 3}, {"N": 1, "T": 1}],
    ),
]
