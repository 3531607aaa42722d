"""One model for each op that `single_ops.py` times. A capital letter is a size of `SIZES`.

An input whose name starts with a capital is a weight. `k` holds indices below 64.
"""

from decompositions.row import one

# The real size and the small one.
SIZES = {"N": (1, 1), "H": (112, 9), "W": (112, 10), "T": (384, 6), "L": (16384, 64), "R": (4096, 16)}
IMAGE, ROWS = "float[N,64,H,W] x", "float[N,T,1536] x"
CHANNELS = "float[64] Scale, float[64] B"

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish Hardmax IsInf IsNaN LeakyRelu Log LogSoftmax LpNormalization Mish Neg Reciprocal Relu Round
    Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Tan Tanh ThresholdedRelu Trilu"""
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Pow PRelu Sub Sum"
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
PADS = "int64[8] p = {0,0,2,2,0,0,2,2}"
TWICE = "float[4] s = {1,1,2,2}"
RECURRENT = {"RNN": 1, "GRU": 3, "LSTM": 4}

OPS = {
    **{op: one(op, ROWS) for op in UNARY.split()},
    **{op: one(op, f"{ROWS}, float[N,T,1536] z") for op in BINARY.split()},
    **{op: one(op, "bool[N,T,1536] x, bool[N,T,1536] z") for op in ("And", "Or", "Xor")},
    **{
        f"Bitwise{op}": one(f"Bitwise{op}", "int32[N,T,1536] x, int32[1536] z") for op in ("And", "Or", "Xor")
    },
    **{f"Reduce{op}": one(f"Reduce{op}", f"{ROWS}, a", 1, "int64[1] a = {-1}") for op in REDUCTIONS.split()},
    **{
        f"Reduce{op}, channels": one(f"Reduce{op}", f"{IMAGE}, a", 1, "int64[1] a = {1}")
        for op in ("Max", "Mean")
    },
    **{
        f"Pad, {mode}": one(f'Pad <mode = "{mode}">', f"{IMAGE}, p", 1, PADS)
        for mode in ("constant", "edge", "reflect", "wrap")
    },
    **{
        f"Resize, {mode}": one(f'Resize <mode = "{mode}">', f"{IMAGE}, _, s", 1, TWICE)
        for mode in ("nearest", "linear", "cubic")
    },
    **{
        op: one(f"{op} <kernel_shape = [3,3], strides = [2,2]>", IMAGE)
        for op in ("MaxPool", "AveragePool", "LpPool")
    },
    **{op: one(op, IMAGE) for op in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "NonZero")},
    **{
        op: one(
            f"{op} <hidden_size = 256>",
            f"float[T,N,256] x, float[1,{gates * 256},256] WScale, float[1,{gates * 256},256] RScale",
        )
        for op, gates in RECURRENT.items()
    },
    "Add, a bias": one("Add", f"{ROWS}, float[1536] B"),
    "ArgMax": one("ArgMax <axis = -1>", ROWS),
    "ArgMax, channels": one("ArgMax <axis = 1>", IMAGE),
    "BatchNormalization": one("BatchNormalization", f"{IMAGE}, {CHANNELS}, float[64] M, float[64] Scale2"),
    "Cast": one("Cast <to = 10>", ROWS),
    "Clip": one("Clip", f"{ROWS}, a, b", 1, "float a = {0}, float b = {6}"),
    "Col2Im": one("Col2Im", "float[N,576,3844] x, i, b", 1, "int64[2] i = {64,64}, int64[2] b = {3,3}"),
    "Compress": one("Compress <axis = 1>", f"{ROWS}, bool[T] c"),
    "Concat": one("Concat <axis = 1>", f"{IMAGE}, float[N,32,H,W] z"),
    "Conv": one("Conv <pads = [1,1,1,1]>", f"{IMAGE}, float[64,64,3,3] K"),
    "Conv, pointwise": one("Conv", f"{IMAGE}, float[128,64,1,1] K"),
    "Conv, strided": one("Conv <strides = [2,2], pads = [1,1,1,1]>", f"{IMAGE}, float[64,64,3,3] K"),
    "Conv, dilated": one("Conv <dilations = [6,6], pads = [6,6,6,6]>", f"{IMAGE}, float[32,64,3,3] K"),
    "Conv, depthwise": one("Conv <group = 64, pads = [1,1,1,1]>", f"{IMAGE}, float[64,1,3,3] K"),
    "Conv, narrow groups": one("Conv <group = 16, pads = [1,1,1,1]>", f"{IMAGE}, float[64,4,3,3] K"),
    "Conv, sound": one("Conv <pads = [3,3]>", "float[N,64,L] x, float[64,64,7] K"),
    "ConvInteger": one("ConvInteger <pads = [1,1,1,1]>", "uint8[N,64,H,W] x, int8[64,64,3,3] K"),
    "ConvTranspose": one("ConvTranspose <strides = [2,2], pads = [1,1,1,1]>", f"{IMAGE}, float[64,32,4,4] K"),
    "ConvTranspose, depthwise": one(
        "ConvTranspose <group = 64, strides = [2,2]>", f"{IMAGE}, float[64,1,4,4] K"
    ),
    "CumSum": one("CumSum", f"{ROWS}, a", 1, "int64 a = {2}"),
    "CumSum, time": one("CumSum", f"{ROWS}, a", 1, "int64 a = {1}"),
    "DFT": one("DFT <onesided = 1>", "float[N,L,1] x"),
    "DepthToSpace": one('DepthToSpace <blocksize = 2, mode = "CRD">', IMAGE),
    "DequantizeLinear": one("DequantizeLinear", "uint8[N,T,1536] x, float Scale, uint8 Z"),
    "DynamicQuantizeLinear": one("DynamicQuantizeLinear", ROWS, 3),
    "DynamicQuantizeLSTM": one(
        "com.microsoft.DynamicQuantizeLSTM <hidden_size = 256>",
        """float[T,N,256] x, int8[1,256,1024] Ws, int8[1,256,1024] Rs, _, _, _, _, _, s, z, s, z""",
        constants="float[1] s = {0.001}, int8[1] z = {0}",
    ),
    "Einsum": one('Einsum <equation = "bik,bjk->bij">', f"{ROWS}, float[N,T,1536] z"),
    "Expand": one("Expand", "float[N,1,H,W] x, s", 1, "int64[4] s = {1,64,1,1}"),
    "Gather": one("Gather", "float[64,256] Table, int64[R] k"),
    "Gather, columns": one("Gather <axis = 2>", f"{ROWS}, int64[T] k"),
    "GatherElements": one("GatherElements <axis = 2>", f"{ROWS}, int64[N,T,1536] k"),
    "GatherND": one("GatherND", "float[64,64,256] x, int64[R,2] k"),
    "Gemm": one("Gemm <transB = 1>", "float[T,768] x, float[768,768] Ws, float[768] B"),
    "GridSample": one("GridSample", f"{IMAGE}, float[N,H,W,2] grid"),
    "GroupNormalization": one("GroupNormalization <num_groups = 8>", f"{IMAGE}, {CHANNELS}"),
    "InstanceNormalization": one("InstanceNormalization", f"{IMAGE}, {CHANNELS}"),
    "LRN": one("LRN <size = 5>", IMAGE),
    "LayerNormalization": one("LayerNormalization", f"{ROWS}, float[1536] Scale, float[1536] B"),
    "MatMul": one("MatMul", f"{ROWS}, float[1536,384] Ws"),
    "MatMulInteger": one("MatMulInteger", "uint8[T,768] x, int8[768,768] Ws"),
    "MeanVarianceNormalization": one("MeanVarianceNormalization", IMAGE),
    "Mod": one("Mod", "int32[N,T,1536] x, m", 1, "int32 m = {7}"),
    "Not": one("Not", "bool[N,T,1536] x"),
    "OneHot": one("OneHot", "int64[R] k, d, v", 1, "int64 d = {64}, float[2] v = {0,1}"),
    "QuantizeLinear": one("QuantizeLinear", f"{ROWS}, float Scale, uint8 Z"),
    "ReverseSequence": one("ReverseSequence", "float[384,N,1536] x, int64[N] k"),
    "STFT": one("STFT", "float[N,16384,1] x, h, float[512] Window", 1, "int64 h = {128}"),
    "ScatterElements": one("ScatterElements <axis = 2>", f"{ROWS}, int64[N,T,1] k, float[N,T,1] u"),
    "ScatterElements, adding": one(
        'ScatterElements <reduction = "add">', "float[64,64] x, int64[R,64] k, float[R,64] u"
    ),
    "ScatterND": one('ScatterND <reduction = "add">', "float[64,64,256] x, int64[R,2] k, float[R,256] u"),
    "Slice": one(
        "Slice",
        f"{IMAGE}, a, b, c, d",
        1,
        "int64[1] a = {1}, int64[1] b = {999}, int64[1] c = {3}, int64[1] d = {2}",
    ),
    "Softmax, channels": one("Softmax <axis = 1>", IMAGE),
    "SpaceToDepth": one("SpaceToDepth <blocksize = 2>", "float[N,64,112,112] x"),
    "Split": one("Split <axis = 2, num_outputs = 3>", ROWS, 3),
    "Tile": one("Tile", f"{IMAGE}, r", 1, "int64[4] r = {1,1,2,2}"),
    "TopK": one("TopK", f"{ROWS}, c", 2, "int64[1] c = {5}"),
    "TopK, many": one("TopK", "float[N,L] x, c", 2, "int64[1] c = {50}"),
    "Transpose": one("Transpose <perm = [0,2,3,1]>", IMAGE),
    "Transpose, heads": one("Transpose <perm = [0,2,1,3]>", "float[N,T,24,64] x"),
    "Unique": one("Unique", "int64[L] k", 4),
    "Where": one("Where", f"bool[N,T,1536] c, {ROWS}, float[N,T,1536] z"),
}
