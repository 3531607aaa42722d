"""The layout in which kernels read weights: narrow panels of columns, each of which lies together."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions.iree_speed.launching import machine


def is_weight(x: Tensor) -> bool:
    return x.is_static and x.value in current().around.constants


def as_stored(weights: Tensor) -> Tensor:
    """Weights of 16 bits that the model widens stay narrow. A kernel widens them as it reads."""
    source = weights.value.producer
    if source and source.kind == "onnx.Cast" and source.operand(0).tensor.dtype in ("f16", "bf16"):
        return Tensor(source.operand(0))
    return weights


def whole_vectors(x: Tensor) -> Tensor:
    """With zeros behind the last axis."""
    columns = x.static_size(-1) or 0
    return pad(x, {-1: (0, -columns % machine().width)})


def in_panels(weights: Tensor) -> Tensor:
    """[groups, ..., columns] as [groups, panels, ..., width]."""
    whole, width = whole_vectors(weights), machine().width
    return whole.split_axis(-1, whole.size(-1) // width, width).move_axis(-2, 1)


def in_panels_of_words(weights: Tensor, count: int) -> Tensor:
    """For a kernel that takes `count` neighbours of the depth at once."""
    panels = in_panels(pad(weights, {-2: (0, -(weights.static_size(-2) or 0) % count)}))
    return panels.split_axis(-2, panels.size(-2) // count, count).move_axis(-2, -1).flatten(-2)
