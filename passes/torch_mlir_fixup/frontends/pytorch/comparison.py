"""Holds the exported ONNX model against PyTorch, on the example inputs."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnxruntime as ort

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.failures import reported_as
from torch_mlir_fixup.frontends.pytorch.messages import Feed


def compare_export(onnx_path: Path, examples: Feed, wanted: list[Array], again: list[Array]) -> list[str]:
    """`wanted` and `again` are PyTorch's results in two runs. Returns notes for the user."""
    with reported_as("what PyTorch's exporter wrote fails in onnxruntime, on the example inputs"):
        got = _run(onnx_path, examples)
    if len(got) != len(wanted):
        raise _mismatch(f"it has {len(got)} outputs, and PyTorch gives {len(wanted)}")
    notes = []
    for index, (found, first, second) in enumerate(zip(got, wanted, again)):
        if (found.dtype, found.shape) != (first.dtype, first.shape):
            types = [f"{array.dtype}{list(array.shape)}" for array in (found, first)]
            raise _mismatch(f"output {index} is {types[0]}, and PyTorch gives {types[1]}")
        if not np.array_equal(first, second, equal_nan=True):
            notes.append(f"output {index} is random, so only its type was compared with PyTorch's")
        elif (differs := ~_are_close(found, first)).any():
            values = found[differs].flat[0], first[differs].flat[0]
            raise _mismatch(f"output {index} holds {values[0]} where PyTorch gives {values[1]}")
    return notes


def _run(onnx_path: Path, examples: Feed) -> list[Array]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(onnx_path), options, ["CPUExecutionProvider"])
    outputs = session.run(None, {info.name: examples[info.name] for info in session.get_inputs()})
    return [array for output in outputs for array in (output if isinstance(output, list) else [output])]


def _are_close(found: Array, wanted: Array) -> Array:
    if wanted.dtype.kind != "f":
        return np.asarray(found == wanted)
    relative = 1e-3 if wanted.dtype.itemsize > 2 else 2e-2
    # Rounding errors grow with the largest terms of a sum, also in an element that is near 0.
    scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
    return np.asarray(np.isclose(found, wanted, relative, scale * relative / 10, equal_nan=True))


def _mismatch(detail: str) -> Refusal:
    return Refusal(
        f"PyTorch's exporter changes the model's result on the example inputs: {detail}\n"
        "  way out: TorchScript and torch.export have an exporter each; save the model the other way"
    )
