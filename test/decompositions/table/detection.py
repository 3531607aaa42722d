import numpy as np

from decompositions.row import Row, one


def detections(images, classes, count, most=1000, overlap=0.3, threshold=0.2):
    """Crowded boxes, some with flipped corners, and scores with many ties."""
    rng = np.random.default_rng(count)
    corners = rng.uniform(0, 20, (images, count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(-2, 6, corners.shape)], 2)
    scores = rng.integers(0, 11, (images, classes, count)) / 10
    return {"boxes": boxes, "scores": scores, "most": [most], "overlap": [overlap], "threshold": [threshold]}


def regions(count):
    rng = np.random.default_rng(count)
    corners = rng.uniform(-6, 14, (count, 2))
    boxes = np.concatenate([corners, corners + rng.uniform(0, 15, corners.shape)], 1)
    return {"N": 2, "H": 6, "W": 7, "boxes": boxes, "images": rng.integers(0, 2, count)}


BOXES = "float[B,N,4] boxes, float[B,C,N] scores"
OPTIONS = "int64[1] most, float[1] overlap, float[1] threshold"
# Each box overlaps only the next, so no pass can settle more than one.
CHAIN = {"boxes": [[[0, at, 1, at + 2] for at in range(40)]], "scores": [[-np.arange(40) + 50]]}
CROWDS = [
    detections(2, 3, 300),
    detections(1, 1, 700, overlap=0.7),
    detections(1, 2, 50, most=3),
    detections(1, 1, 1),
    detections(2, 2, 0),
    detections(1, 2, 9, threshold=2),
    detections(1, 2, 9, most=0),
    detections(1, 1, 1) | CHAIN,
]
IN_A_LOOP = f"""({BOXES}, {OPTIONS}, int64 n) => (int64[?,3] y) <int64[0,3] none = {{}}> {{
    y = Loop(n, "", none) <body = b (int64 i, bool c, int64[?,3] found) => (bool d, int64[?,3] more) {{
        d = Identity(c) shift = Cast <to = 1> (i) lower = Sub(scores, shift)
        kept = NonMaxSuppression(boxes, lower, most, overlap, threshold)
        more = Concat <axis = 0> (found, kept) }}> }}"""
MAP = "float[N,3,H,W] x, float[K,4] boxes, int64[K] images"
WIDE_MAP = MAP.replace("N,3", "N,35")
REGIONS = [regions(count) for count in (12, 1, 0)]
BINS = "output_height = 2, output_width = 3, spatial_scale = 0.5"

ROWS = [
    Row("non-max-suppression", one("NonMaxSuppression", f"{BOXES}, {OPTIONS}"), "rejected", runs=CROWDS),
    Row(
        "non-max-suppression",
        one("NonMaxSuppression <center_point_box = 1>", f"{BOXES}, most", constants="int64[1] most = {9}"),
        runs=CROWDS,
    ),
    Row(
        "non-max-suppression",
        IN_A_LOOP,
        runs=[detections(1, 2, 30, threshold=-1) | {"n": n} for n in (0, 1, 3)],
    ),
    Row("roi-align", one(f"RoiAlign <{BINS}, sampling_ratio = 2>", MAP), "rejected", runs=REGIONS),
    Row("roi-align", one(f"RoiAlign <{BINS}>", MAP), runs=REGIONS),
    Row("roi-align", one(f'RoiAlign <{BINS}, mode = "max">', MAP), opset=10, runs=REGIONS),
    Row("roi-align", one(f'RoiAlign <{BINS}, mode = "max", sampling_ratio = 3>', MAP), runs=REGIONS),
    Row("bins-kernel", one(f"RoiAlign <{BINS}, sampling_ratio = 2>", WIDE_MAP), runs=REGIONS, for_iree=True),
    Row("bins-kernel", one(f"RoiAlign <{BINS}>", WIDE_MAP), runs=REGIONS, for_iree=True),
    Row("bins-kernel", one(f"RoiAlign <{BINS}>", MAP), opset=10, runs=REGIONS, for_iree=True),
    Row("bins-kernel", one('RoiAlign <mode = "max">', MAP), declines="no mean", for_iree=True),
    Row(
        "max-roi-pool",
        one("MaxRoiPool <pooled_shape = [2, 2]>", "float[2,2,6,7] x, float[2,5] boxes"),
        "rejected",
        runs=[{"boxes": [[0, 0.6, 1.6, 4.7, 4.6], [1, 3, 2, 9, 9]]}],
    ),
]
