from decompositions.row import Row, one

EDGES = "float lower = {20}, float upper = {7600}"
SPECTRUM = f"int32 length = {{400}}, int32 rate = {{16000}}, {EDGES}"
OPEN = "int64 bands, int64 length, int64 rate, float lower, float upper"
OFFSETS = (
    "float[N,1,H,W] x, float[1,1,2,2] KERNEL, float[1,8,2,2] OFFSETS, float[1] BIAS, float[1,4,2,2] MASK"
)


def spectrum(*numbers):
    return dict(zip(("bands", "length", "rate", "lower", "upper"), numbers))


ROWS = [
    Row(
        "mel-weight-matrix",
        one("MelWeightMatrix", "int32 bands, length, rate, lower, upper", 1, SPECTRUM),
        "rejected",
        runs=[{"bands": count} for count in (0, 1, 80)],
    ),
    Row(
        "mel-weight-matrix",
        one("MelWeightMatrix", "bands, length, rate, lower, upper", 1, f"int32 bands = {{128}}, {SPECTRUM}"),
    ),
    Row(
        "mel-weight-matrix",
        one("MelWeightMatrix", OPEN),
        runs=[spectrum(8, 16, 8192, 0, 4096), spectrum(40, 511, 22050, 300, 9000), spectrum(3, 1, 8, 0, 1)],
    ),
    # The offsets fix the batch, which is dynamic in the image.
    Row("deform-conv", one("DeformConv", OFFSETS), opset=19, runs=[{"N": 1, "H": 3, "W": 3}]),
    # Along the first axis the result is empty.
    Row(
        "dft",
        one("DFT <inverse = 1, onesided = 1>", "float[1,3,2,2] x, _, int64 axis"),
        opset=20,
        runs=[{"axis": axis} for axis in (0, 2)],
    ),
]
