import numpy as np

from decompositions.row import Row, one


def resize(type, sizes, operands, options=""):
    return one(f'Resize <mode = "linear"{options}>', f"{type}[{sizes}] x, {operands}")


def bright(*shape):
    """Where neighbours are equal, the last bit of a sum decides between two results."""
    return np.random.default_rng(0).integers(125, 128, shape)


def runs(*pairs):
    return [{"x": bright(*before), "sizes": after} for before, after in pairs]


def mode(name):
    return f', coordinate_transformation_mode = "{name}"'


def there_and_back(op):
    return f"(float[N] x) => (y) <float8e4m3fn[1] like = {{0}}> {{ q = {op} y = Cast <to = 1> (q) }}"


SIZES = "_, _, int64[4] sizes"
PLANES = [
    *runs(((1, 2, 40, 50), (1, 2, 61, 33)), ((2, 2, 1, 1), (2, 2, 3, 2)), ((1, 2, 9, 7), (1, 2, 9, 30))),
    {"N": 1, "H": 20, "W": 30, "sizes": (1, 2, 47, 11)},
]
PIXELS = [
    # With an unchanged height, onnxruntime takes the second for an image with its channels first.
    *runs(((1, 40, 50, 3), (1, 61, 33, 3)), ((1, 9, 7, 3), (1, 9, 30, 3))),
    {"N": 2, "H": 20, "W": 30, "sizes": (2, 47, 11, 3)},
]
CROP = {"roi": [0, 0, -0.2, 0.3, 1, 1, 0.7, 1.1]}

ROWS = [
    Row("resize", resize("uint8", "N,2,H,W", SIZES), opset=19, runs=PLANES),
    Row("resize", resize("int8", "N,2,H,W", SIZES, mode("pytorch_half_pixel")), opset=19, runs=PLANES),
    Row(
        "resize",
        resize("uint8", "N,2,H,W", "float[8] roi, _, int64[4] sizes", mode("tf_crop_and_resize")),
        runs=[run | CROP for run in PLANES],
    ),
    Row("resize", resize("uint8", "N,H,W,3", SIZES), runs=PIXELS),
    Row("resize", resize("int8", "N,H,W,3", SIZES, mode("align_corners")), runs=PIXELS),
    Row("resize", resize("int32", "N,H,W,3", SIZES, mode("asymmetric")), runs=PIXELS),
    Row("resize", resize("int32", "H,W", "_, _, int64[2] sizes"), runs=runs(((9, 7), (20, 31)))),
    Row("resize", resize("uint8", "C,H,W", "_, _, int64[3] sizes"), runs=runs(((3, 9, 7), (3, 20, 31)))),
    Row("narrow-cast", there_and_back("Cast <to = 22> (x)"), "rejected", opset=21),
    Row("narrow-cast", one("Cast <to = 6>", "float[N] x"), declines="an ordinary type"),
]
