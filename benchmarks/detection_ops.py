"""`timeout 600 python benchmarks/detection_ops.py`: NonMaxSuppression and RoiAlign beside onnxruntime."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from make_models import parse
from measure import BIN
from peers import compare

from torch_mlir_fixup.compiler import compile_model

SUPPRESSION = """m (float[1,N,4] boxes, float[1,1,N] scores, int64[1] most) => (int64[?,3] y)
    <float[1] overlap = {0.5}> {y = NonMaxSuppression(boxes, scores, most, overlap)}"""
ALIGNMENT = """m (float[1,256,H,W] x, float[K,4] boxes, int64[K] images) => (float[K,256,7,7] y) {
    y = RoiAlign <output_height = 7, output_width = 7, sampling_ratio = 2, spatial_scale = 0.125>
        (x, boxes, images) }"""


def random_boxes(count: int) -> Any:
    """Sides of 20 to 120 in an image of 640."""
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 520, (count, 2))
    return np.concatenate([corners, corners + rng.uniform(20, 120, (count, 2))], 1).astype(np.float32)


def detections(count: int, most: int) -> dict[str, Any]:
    scores = np.random.default_rng(1).random((1, 1, count), np.float32)
    return {"boxes": random_boxes(count)[None], "scores": scores, "most": np.array([most])}


def peak_bytes(compiled: Path, feed: dict[str, Any]) -> int:
    """What IREE's allocator reports."""
    for name, array in feed.items():
        np.save(compiled.with_name(name), array)
    inputs = [f"--input=@{compiled.with_name(name)}.npy" for name in feed]
    command = [
        str(BIN / "iree-run-module"),
        f"--module={compiled}",
        "--device=local-sync",
        "--print_statistics",
    ]
    report = subprocess.run(command + inputs, capture_output=True, text=True, check=True).stderr
    return sum(map(int, re.findall(r"(\d+)B peak", report)))


def main(folder: Path) -> None:
    onnx.save(parse(SUPPRESSION), model := folder / "suppression.onnx")
    compile_model(model).save(compiled := folder / "suppression.vmfb")
    compare("NonMaxSuppression of 4,000 boxes", model, detections(4000, 4000))
    compare("The same, capped at 100", model, detections(4000, 100))
    small, large = (peak_bytes(compiled, detections(count, count)) for count in (4000, 16_000))
    print(f"Its memory for 16,000 boxes against 4,000: {large / small:.2f}x ({large} B / {small} B)")
    onnx.save(parse(ALIGNMENT), model := folder / "alignment.onnx")
    pixels = np.random.default_rng(2).random((1, 256, 80, 80), np.float32)
    feed = {"x": pixels, "boxes": random_boxes(1000), "images": np.zeros(1000, np.int64)}
    compare("RoiAlign of 1,000 boxes on 256 channels", model, feed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
