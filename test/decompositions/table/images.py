from decompositions.row import Row, one

IMAGE = "float[N,2,H,W] x"
SIZES = [{"N": 2, "H": 7, "W": 8}, {"N": 1, "H": 3, "W": 3}, {"N": 1, "H": 10, "W": 5}]
SMALL = [*SIZES, {"N": 1, "H": 1, "W": 1}]
WINDOW = "kernel_shape = [3, 2], strides = [2, 3]"
SQUARE = "kernel_shape = [3, 3], strides = [2, 3]"
PYRAMID = """(float[1,8,4,4] x, float[8,8,3,3] w, float[8] b) => (y, z) {
    c = Conv <pads = [1, 1, 1, 1]> (x, w, b) z = MaxPool <kernel_shape = [1, 1], strides = [2, 2]> (c)
    y = Conv <pads = [1, 1, 1, 1]> (c, w) }"""
MODES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"]
KINDS = [
    'mode = "nearest"',
    'mode = "nearest", nearest_mode = "round_prefer_ceil"',
    'mode = "linear"',
    'mode = "cubic", exclude_outside = 1',
    'mode = "linear", antialias = 1',
]
SCALES = [{"H": 10, "W": 5, "s": [1, 1, *pair]} for pair in ([0.7, 2], [1.5, 0.3], [1, 1.1], [0.1, 3.3])]


def resizes(kind):
    """One model with every coordinate mode, to compile once."""
    nodes = [f'{m} = Resize <{kind}, coordinate_transformation_mode = "{m}"> (x, "", s)' for m in MODES]
    return f"(float[1,2,H,W] x, float[4] s) => ({', '.join(MODES)}) {{{' '.join(nodes)}}}"


def transposed(attrs, weights="2,3,3,2", image=IMAGE):
    return one(f"ConvTranspose <{attrs}>", f"{image}, float[{weights}] K")


def sampler(attrs):
    return one(f"GridSample <{attrs}>", f"{IMAGE}, float[N,3,4,2] grid")


ROWS = [
    Row("one-tap-pool", PYRAMID, "wrong"),
    Row("one-tap-pool", one(f"MaxPool <{WINDOW}>", IMAGE), declines="larger"),
    Row("max-pool", one(f'MaxPool <{SQUARE}, auto_pad = "SAME_LOWER">', IMAGE), "wrong", runs=SMALL),
    Row("max-pool", one(f"MaxPool <{WINDOW}, ceil_mode = 1, pads = [0, 1, 2, 1]>", IMAGE, 2), runs=SMALL),
    Row("max-pool", one(f"MaxPool <{WINDOW}, dilations = [1, 2]>", "uint8[N,2,H,W] x"), runs=SIZES),
    Row("max-pool", one(f"MaxPool <{WINDOW}>", "float[N,2,7,8] x"), declines="plain form"),
    Row("average-pool", one(f'AveragePool <{SQUARE}, auto_pad = "SAME_UPPER">', IMAGE), "wrong", runs=SMALL),
    Row(
        "average-pool",
        one(f"AveragePool <{WINDOW}, ceil_mode = 1, count_include_pad = 1, pads = [1, 0, 0, 1]>", IMAGE),
        runs=SIZES,
    ),
    Row("average-pool", one(f"AveragePool <{WINDOW}>", "float[N,2,7,8] x"), declines="plain form"),
    Row("lp-pool", one(f"LpPool <{WINDOW}, p = 3>", IMAGE), "rejected", runs=SIZES),
    Row(
        "max-unpool",
        one("MaxUnpool <kernel_shape = [2], strides = [2]>", "float[1,1,2] x, int64[1,1,2] i"),
        "rejected",
        runs=[{"i": [[[1, 2]]]}],
    ),
    Row(
        "wide-conv", one("Conv <group = 2>", "float[N,2,3,3,3] x, float[2,1,2,2,2] K, float[2] B"), "rejected"
    ),
    Row("wide-conv", one("Conv", f"{IMAGE}, float[2,2,1,1] K"), declines="at most three"),
    Row("conv-transpose", transposed("strides = [2, 3], pads = [0, 1, 2, 0]"), "rejected", runs=SIZES),
    Row("conv-transpose", transposed('strides = [2, 2], auto_pad = "SAME_UPPER", group = 2'), runs=SMALL),
    Row(
        "conv-transpose",
        transposed("strides = [3, 2], dilations = [2, 3], output_padding = [2, 1]"),
        runs=SMALL,
    ),
    Row(
        "conv-transpose",
        transposed("strides = [2], output_shape = [6], group = 2", "2,1,3", "float[N,2,3] x"),
    ),
    Row(
        "col2im",
        one(
            "Col2Im <pads = [0, 1, 0, 1]>",
            "float[N,8,12] x, a, b",
            1,
            "int64[2] a = {4, 3}, int64[2] b = {2, 2}",
        ),
        "rejected",
        opset=18,
    ),
    *(Row("resize", resizes(kind), opset=19, runs=SCALES) for kind in KINDS),
    Row(
        "resize",
        one('Resize <mode = "linear">', "float[N,2,T] x, _, s", 1, "float[3] s = {1, 1, 2.5}"),
        "rejected",
    ),
    Row("resize", one("Resize", "float[N] x, _, _, int64[1] size"), runs=[{"N": 14, "size": [19]}]),
    Row(
        "resize",
        one(
            'Resize <mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize", axes = [2, 3]>',
            f"{IMAGE}, float[4] roi, _, int64[2] sizes",
        ),
        opset=19,
        runs=[{"roi": [0.1, -0.2, 0.9, 1.3], "sizes": [3, 4]}, {"roi": [0, 0, 1, 0.5], "sizes": [1, 9]}],
    ),
    Row("grid-sample", sampler('mode = "linear"'), "wrong", opset=20, runs=SMALL),
    Row(
        "grid-sample",
        sampler('mode = "nearest", padding_mode = "border", align_corners = 1'),
        opset=20,
        runs=SMALL,
    ),
    Row("grid-sample", sampler('mode = "cubic", padding_mode = "reflection"'), opset=20, runs=SIZES),
    Row(
        "deform-conv",
        one(
            "DeformConv <offset_group = 2, pads = [1, 0, 0, 0]>",
            "float[N,2,3,3] x, float[3,2,2,2] K, float[N,16,3,2] shifts, float[3] B, float[N,8,3,2] mask",
        ),
        "rejected",
        opset=19,
    ),
    Row(
        "resize",
        one(
            'Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "floor">',
            f"{IMAGE}, roi, scales",
            constants="float[0] roi = {}, float[4] scales = {1, 1, 1.5, 0.7}",
        ),
        opset=11,
        runs=SIZES,
    ),
]
