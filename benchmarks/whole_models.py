"""`python benchmarks/whole_models.py MODEL.onnx INPUTS.npz ...`: your models beside onnxruntime."""

import statistics
import sys
from pathlib import Path

import numpy as np
from peers import compare

if __name__ == "__main__":
    pairs = zip(map(Path, sys.argv[1::2]), sys.argv[2::2], strict=True)
    ratios = [compare(model.stem, model, dict(np.load(inputs))) for model, inputs in pairs]
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}x")
