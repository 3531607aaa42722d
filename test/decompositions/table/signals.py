from decompositions.row import Row, one

STEPS = [
    {"T": 6, "N": 3, "lengths": [6, 2, 0]},
    {"T": 1, "N": 1, "lengths": [1]},
    {"T": 3, "N": 2, "lengths": [1, 3]},
]
UNUSUAL = 'clip = 0.8, activations = ["HardSigmoid", "Softsign", "LeakyRelu"], activation_alpha = [0.3, 0.2]'


def layer(name, gates, attrs="", directions=1, rest="", results=2, x="T,N,3"):
    width = 2 * gates
    weights = f"float[{directions},{width},3] W, float[{directions},{width},2] R"
    bias = f"float[{directions},{2 * width}] B"
    attrs += ', direction = "bidirectional"' * (directions == 2)
    return one(f"{name} <hidden_size = 2{attrs}>", f"float[{x}] x, {weights}, {bias}{rest}", results)


LENGTHS = ", int32[N] lengths, float[2,N,2] h"
FRAMES = "int64 step = {3}, int64 length = {8}"
SIGNALS = [{"N": 2, "T": 20}, {"N": 1, "T": 8}]

ROWS = [
    Row("rnn", layer("RNN", 1), "rejected", runs=STEPS),
    Row("rnn", layer("RNN", 1, ', activations = ["Relu", "Tanh"]', 2, LENGTHS), runs=STEPS),
    Row("gru", layer("GRU", 3, ', direction = "reverse", clip = 0.5'), "rejected", runs=STEPS),
    Row("gru", layer("GRU", 3, ", linear_before_reset = 1", 2, LENGTHS), runs=STEPS),
    Row("lstm", layer("LSTM", 4, "", 2, f"{LENGTHS}, float[2,N,2] c, float[2,6] P", 3), "wrong", runs=STEPS),
    Row("lstm", layer("LSTM", 4, f", input_forget = 1, {UNUSUAL}", results=3), runs=STEPS),
    Row("lstm", layer("LSTM", 4, x="2,N,3"), runs=[{"N": 1}, {"N": 3}]),
    Row(
        "dynamic-quantize-lstm",
        one(
            'com.microsoft.DynamicQuantizeLSTM <hidden_size = 2, direction = "bidirectional">',
            "float[T,N,3] x, int8[2,3,8] W, int8[2,2,8] R, float[2,16] B, _, _, _, _, "
            "float[2] W_SCALE, zero, float[2] R_SCALE, zero",
            3,
            "int8[2] zero = {0, 0}",
        ),
        "rejected",
        runs=STEPS,
    ),
    Row("dft", one("DFT <onesided = 1>", "float[N,T,1] x"), "rejected", runs=[{"T": 6}, {"T": 1}, {"T": 7}]),
    Row(
        "dft",
        one("DFT <inverse = 1>", "float[2,3,4,2] x, int64 length, int64 axis"),
        opset=20,
        runs=[{"length": 5, "axis": 1}, {"length": 2, "axis": -2}],
    ),
    Row("stft", one("STFT", "float[N,T] x, step, float[8] W, length", 1, FRAMES), runs=SIGNALS),
    Row(
        "stft",
        one("STFT <onesided = 0>", "float[N,T,2] x, step, _, length", 1, FRAMES),
        "rejected",
        runs=SIGNALS,
    ),
]
