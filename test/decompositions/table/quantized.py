"""Products are of two unsigned operands: with a signed one, onnxruntime saturates on some processors."""

from decompositions.row import Row, one


def scaled(name, shape):
    capital = name.upper()
    return f"uint8[{shape}] {name}, float {capital}_SCALE, uint8 {capital}_ZERO"


RESULT = "scale, uint8 ZERO"
WIDE = "float scale = {3.7}"
FINE = "float scale = {0.037}"
# With these, results often lie exactly between two steps.
EXACT = "float half = {0.5}, float one = {1.0}, uint8 odd = {3}"
MS = "com.microsoft."
IMAGES = [{"N": 2, "H": 5}, {"N": 1, "H": 3}]
BLOCKS = "float[N,4] x, float[N,2] scale, int8[N,2] zero"

ROWS = [
    Row("byte-product", one("MatMulInteger", "uint8[N,T,700] x, uint8[700,5] W, uint8 z, uint8[5] Z")),
    Row("byte-product", one("MatMulInteger", "uint8[2,7] x, uint8[7,5] W"), declines="static"),
    Row("quantize-linear", one("QuantizeLinear", "float[N,3] x, float[3] SCALE, uint8[3] ZERO"), "rejected"),
    Row("quantize-linear", one("QuantizeLinear <block_size = 2>", BLOCKS), opset=21, runs=[{"N": 3}]),
    Row("dequantize-linear", one("DequantizeLinear", "uint8[N,9] x, float[9] SCALE, uint8[9] ZERO")),
    Row("dequantize-linear", one("DequantizeLinear <axis = -1>", "uint8[N,9] x, float[9] SCALE"), "rejected"),
    Row(
        "dequantize-linear",
        one("DequantizeLinear", "w, float scale", constants="int4[3] w = {-113, 5}"),
        opset=21,
    ),
    Row(
        "dynamic-quantize-linear",
        one("DynamicQuantizeLinear", "float[N] x", 3),
        "wrong",
        runs=[{"N": 9}, {"x": [0, 0]}, {"x": [-3, -1]}],
    ),
    Row("mat-mul-integer", one("MatMulInteger", "uint8[N,2,300] x, uint8[300,M] w"), "wrong"),
    Row(
        "q-linear-mat-mul",
        one("QLinearMatMul", f"{scaled('a', '2,3,4')}, {scaled('b', '2,4,2')}, {RESULT}", 1, WIDE),
        "wrong",
    ),
    Row(
        "conv-integer",
        one("ConvInteger <pads = [1, 2], strides = [2]>", "uint8[N,400,H] x, uint8[2,400,3] W, uint8 ZERO"),
        "rejected",
        runs=IMAGES,
    ),
    Row(
        "q-linear-conv",
        one(
            'QLinearConv <auto_pad = "SAME_UPPER">',
            f"{scaled('x', 'N,4,H')}, uint8[2,4,2] W, float[2] W_SCALE, uint8 W_ZERO, {RESULT}, int32[2] B",
            1,
            WIDE,
        ),
        runs=IMAGES,
    ),
    Row(
        "q-linear-conv",
        one(
            "QLinearConv <pads = [0, 1]>",
            f"{scaled('x', '2,4,5')}, {scaled('w', '2,4,2')}, {RESULT}",
            1,
            WIDE,
        ),
        "rejected",
    ),
    Row(
        "q-linear",
        one(MS + "QLinearMul", f"{scaled('a', 'N,3')}, {scaled('b', '3')}, {RESULT}", 1, FINE),
        "rejected",
    ),
    Row(
        "q-linear",
        one(
            MS + "QLinearWhere",
            "bool[N,9] c, uint8[N,9] a, half, odd, uint8[9] b, one, odd, half, odd",
            1,
            EXACT,
        ),
    ),
    Row("q-linear", one(MS + "QLinearSigmoid", f"{scaled('a', 'N,3')}, {RESULT}", 1, FINE)),
    Row(
        "q-linear",
        one(
            MS + "QLinearGlobalAveragePool <channels_last = 1>",
            f"{scaled('a', '2,3,3,2')}, {RESULT}",
            1,
            FINE,
        ),
    ),
    Row(
        "q-linear",
        one(
            MS + "QLinearConcat <axis = 1>", f"{RESULT}, {scaled('a', '2,3')}, {scaled('b', '2,1')}", 1, FINE
        ),
    ),
    Row(
        "q-linear",
        one(MS + "QLinearAdd", "uint8[N,9] a, half, odd, uint8[9] b, one, odd, one, odd", 1, EXACT),
    ),
    Row(
        "q-linear",
        one(MS + "QLinearSoftmax <opset = 13>", "uint8[N,3] x, half, odd, scale, odd", 1, f"{EXACT}, {FINE}"),
        runs=[{"x": [[1, 2, 9], [7, 7, 0]]}],
    ),
    *(
        Row(
            "q-linear",
            one(
                f"{MS}QLinearAveragePool <kernel_shape = [2], strides = [2], ceil_mode = 1, {counting}>",
                "uint8[N,9,H] x, half, odd, half, odd",
                1,
                EXACT,
            ),
            runs=[*IMAGES, {"N": 3, "H": 2}],
        )
        for counting in ("count_include_pad = 0", "count_include_pad = 1")
    ),
    Row(
        "channels-last",
        one(MS + "NhwcMaxPool <kernel_shape = [2, 2]>", "uint8[N,H,4,3] x"),
        "rejected",
        runs=IMAGES,
    ),
    Row(
        "channels-last",
        one(
            MS + "QLinearConv <channels_last = 1, pads = [1, 0, 1, 0]>",
            f"{scaled('x', 'N,H,4,3')}, {scaled('W', '2,3,2,2')}, {RESULT}",
            1,
            WIDE,
        ),
        runs=IMAGES,
    ),
    Row(
        "mat-mul-integer-to-float",
        one(MS + "MatMulIntegerToFloat", "uint8[N,9] a, uint8[9,2] B, float16[1] A_SCALE, float16 B_SCALE"),
    ),
    Row(
        "q-gemm",
        one(MS + "QGemm <transB = 1>", f"{scaled('a', 'N,3')}, {scaled('b', '2,3')}, int32[2] C"),
        "rejected",
    ),
    Row(
        "mat-mul-integer-to-float",
        one(
            MS + "MatMulIntegerToFloat",
            "uint8[N,3] a, uint8[3,2] B, float A_SCALE, float[2] B_SCALE, uint8 A_ZERO",
        ),
        "rejected",
    ),
    Row(
        "dynamic-quantize-mat-mul",
        one(MS + "DynamicQuantizeMatMul", f"float[N,3] a, {scaled('b', '3,2')}"),
        "rejected",
    ),
    Row(
        "mat-mul-n-bits",
        one(
            MS + "MatMulNBits <K = 40, N = 3, bits = 4, block_size = 16>",
            "float[M,40] a, uint8[3,3,8] B, float[9] SCALES, uint8[6] ZEROS",
        ),
        "rejected",
    ),
    Row(
        "gather-block-quantized",
        one(MS + "GatherBlockQuantized <block_size = 16>", "uint8[4,16] W, int64[N] i, float[4,2] SCALES"),
        "rejected",
    ),
]
