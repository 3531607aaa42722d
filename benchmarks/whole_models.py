"""`timeout 1800 python benchmarks/whole_models.py MODEL.onnx INPUTS.npz ...`: IREE beside onnxruntime."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from peers import compare, compile_model


def main(folder: Path, paths: list[Path]) -> None:
    ratios = []
    for model, inputs in zip(paths[::2], paths[1::2], strict=True):
        ratios.append(compare(model.stem, model, compile_model(model, folder), dict(np.load(inputs))))
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), list(map(Path, sys.argv[1:])))
