from decompositions.row import Row, one

MS = "com.microsoft."
SKIP = "float[N,T,4] x, float[N,T,4] z, float[4] G"
TOKENS = [{"N": 2, "T": 3, "P": 2}, {"N": 1, "T": 1, "P": 4}]
MASKS = [
    {"N": 2, "T": 3, "P": 2, "mask": [[1, 1, 1, 1, 0], [0, 1, 1, 1, 1]]},
    {"N": 1, "T": 1, "P": 0, "mask": [[1]]},
]
PAST = "float[N,2,P,8] pk, float[N,2,P,8] pv"
GROUPED = f"float[N,T,32] q, float[N,T,16] k, float[N,T,16] v, {PAST}, int32[N] last, int32 total"
# A first prompt, a padded one, a next token, and one into a cache that has room.
DECODING = [
    {"N": 1, "T": 3, "P": 0, "last": [2], "total": 3},
    {"N": 2, "T": 1, "P": 4, "last": [4, 2], "total": 5},
    {"N": 1, "T": 2, "P": 3, "last": [4], "total": 5},
    {"N": 1, "T": 1, "P": 8, "last": [3], "total": 4},
]
HEADS = "num_heads = 4, kv_num_heads = 2"

ROWS = [
    Row("bias-gelu", one(MS + "BiasGelu", "float[N,4] x, float[4] B"), "rejected"),
    Row("fast-gelu", one(MS + "FastGelu", "float[N,4] x"), "rejected"),
    Row("quick-gelu", one(MS + "QuickGelu <alpha = 1.0>", "float[N,4] x"), "rejected"),
    Row(
        "fused-mat-mul",
        one(MS + "FusedMatMul <alpha = 0.5, transB = 1, transBatchA = 1>", "float[N,2,3] x, float[2,4,3] W"),
        "rejected",
    ),
    Row(
        "fused-conv",
        one(
            MS + 'FusedConv <activation = "Clip", activation_params = [0.0, 1.0]>',
            "float[N,2,3,3] x, float[2,2,2,2] W",
        ),
        "rejected",
    ),
    Row(
        "fused-gemm",
        one(
            MS + 'FusedGemm <activation = "LeakyRelu", activation_alpha = 0.2>',
            "float[N,3] x, float[3,2] W, float[2] B",
        ),
        "rejected",
    ),
    Row(
        "simplified-layer-normalization",
        one("SimplifiedLayerNormalization", "float[N,T,4] x, float[4] G"),
        "rejected",
    ),
    Row(
        "skip-layer-normalization",
        one(MS + "SkipLayerNormalization", f"{SKIP}, float[4] B, float[4] C", 4),
        "rejected",
        runs=TOKENS,
    ),
    Row(
        "skip-simplified-layer-normalization",
        f'({SKIP}) => (y, total) {{y, "", "", total = {MS}SkipSimplifiedLayerNormalization (x, z, G)}}',
        "rejected",
        runs=TOKENS,
    ),
    Row(
        "embed-layer-normalization",
        one(
            MS + "EmbedLayerNormalization",
            "int32[N,T] x, int32[N,T] z, float[4,4] W, float[9,4] POSITIONS, float[4,4] S, "
            "float[4] G, float[4] B, int32[N,T] mask",
            2,
        ),
        "rejected",
        runs=[{"N": 2, "T": 3, "mask": [[1, 1, 0], [1, 1, 1]]}],
    ),
    Row(
        "embed-layer-normalization",
        one(
            MS + "EmbedLayerNormalization",
            "int32[N,T] x, _, float[4,4] W, float[9,4] POSITIONS, float[4,4] S, float[4] G, float[4] B, _, "
            "int32[1,T] at",
            3,
        ),
        runs=TOKENS,
    ),
    Row(
        "rotary-embedding",
        one(MS + "RotaryEmbedding", "float[N,T,8] x, int64[N,T] at, float[9,2] COS, float[9,2] SIN"),
        "rejected",
        runs=TOKENS,
    ),
    Row(
        "rotary-embedding",
        one(
            MS + "RotaryEmbedding <interleaved = 1, rotary_embedding_dim = 4, num_heads = 2>",
            "float[N,2,T,6] x, int64[1] at, float[9,2] COS, float[9,2] SIN",
        ),
        runs=TOKENS,
    ),
    Row(
        "fused-attention",
        one(
            MS + "Attention <num_heads = 2, unidirectional = 1>",
            "float[N,T,4] x, float[4,12] W, float[12] B, int32[N,S] mask, float[2,N,2,P,2] past",
            2,
        ),
        "rejected",
        runs=MASKS,
    ),
    Row(
        "fused-attention",
        one(
            MS + "Attention <num_heads = 2, qkv_hidden_sizes = [4, 4, 2]>",
            "float[N,T,4] x, float[4,10] W, float[10] B, int32[N] ends",
        ),
        runs=[{"N": 2, "T": 3, "ends": [3, 1]}],
    ),
    Row(
        "q-attention",
        one(
            MS + "QAttention <num_heads = 2>",
            "uint8[N,T,4] x, uint8[4,12] W, float[12] B, float X_SCALE, float W_SCALE, "
            "_, uint8 X_ZERO, uint8 W_ZERO",
        ),
        "rejected",
        runs=TOKENS,
    ),
    Row(
        "multi-head-attention",
        one(
            MS + "MultiHeadAttention <num_heads = 2>",
            f"float[N,T,16] q, float[N,T,16] k, float[N,T,16] v, float[48] B, int32[N,S] mask, _, {PAST}",
            3,
        ),
        "rejected",
        runs=MASKS,
    ),
    Row(
        "group-query-attention",
        one(f"{MS}GroupQueryAttention <{HEADS}, qk_output = 0>", GROUPED, 3),
        "rejected",
        runs=DECODING,
    ),
    Row(
        "group-query-attention",
        one(
            f"{MS}GroupQueryAttention <{HEADS}, do_rotary = 1, local_window_size = 2, softcap = 3.0>",
            f"{GROUPED}, float[9,8] COS, float[9,8] SIN".replace(",8] p", ",16] p")
            .replace("T,32", "T,64")
            .replace("T,16", "T,32"),
            3,
        ),
        runs=DECODING,
    ),
    Row(
        "fused-gemm",
        one(
            'com.microsoft.FusedGemm <activation = "ScaledTanh", '
            "activation_alpha = 0.5, activation_beta = 2.0>",
            "float[N,3] a, float[3,4] b",
        ),
    ),
]
