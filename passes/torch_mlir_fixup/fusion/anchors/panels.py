"""The layout in which kernels read weights: narrow panels of columns, each of which lies together."""

from __future__ import annotations

from functools import partial

import numpy as np

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor, op
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.fusion.anchors.launching import machine
from torch_mlir_fixup.ir.constants import Constant

# Fewer weights stay in the cache from call to call.
_FEWEST_NARROWED = 2**16
_ELEMENTS_AT_ONCE = 2**14


def is_weight(x: Tensor) -> bool:
    return x.is_static and x.value in current().context.constants


def as_stored(weights: Tensor) -> Tensor:
    """In 16 bits, if the model widens them or they lose nothing. A kernel widens them as it reads."""
    source = weights.value.producer
    if source and source.kind == "onnx.Cast" and source.operand(0).tensor.dtype in ("f16", "bf16"):
        return Tensor(source.operand(0))
    if source and source.kind == "onnx.Transpose" and weights.rank == 2 and is_weight(weights):
        narrow = as_stored(Tensor(source.operand(0)))
        is_swap = tuple(source.attrs.get("perm", ())) != (0, 1)
        return narrow.T if narrow.dtype != weights.dtype and is_swap else weights
    stored = source.attrs.get("value") if source and source.kind == "onnx.Constant" else None
    if not isinstance(stored, Constant) or stored.dtype != "f32" or stored.attribute is not None:
        return weights
    if "narrow" not in stored.derived:
        stored.derived["narrow"] = _narrowed(stored) if current().context.lays_out_weights else stored
    return weights if stored.derived["narrow"] is stored else op.Constant(value=stored.derived["narrow"])


def _narrowed(wide: Constant) -> Constant:
    if np.prod(wide.shape) < _FEWEST_NARROWED or (numbers := wide.array()) is None:
        return wide
    chunks = np.array_split(numbers.ravel(), numbers.size // _ELEMENTS_AT_ONCE)
    for dtype in ("bf16",) if machine().halves_need else ("f16", "bf16"):
        if all(_is_exact(chunk, dtype) for chunk in chunks):
            return Constant(dtype, wide.shape, partial(_read_halves, wide, dtype), wide.name)
    return wide


def _is_exact(numbers: Array, dtype: str) -> bool:
    if dtype == "bf16":
        return not (numbers.view(np.uint32) & 0xFFFF).any()
    with np.errstate(over="ignore"):
        return bool((numbers.astype(np.float16) == numbers).all())


def _read_halves(wide: Constant, dtype: str) -> bytes:
    raw = wide.read() or b""
    halves = (
        np.frombuffer(raw, np.float32).astype(np.float16)
        if dtype == "f16"
        else np.frombuffer(raw, np.uint16)[1::2]
    )
    return halves.tobytes()


def in_panels(weights: Tensor, width: int) -> Tensor:
    """[groups, ..., columns] as [groups, panels, ..., width]."""
    whole = pad(weights, {-1: (0, -weights.size(-1) % width)})
    return whole.split_axis(-1, whole.size(-1) // width, width).move_axis(-2, 1)


def for_a_tile(weights: Tensor, tile: Tile) -> Tensor:
    """The same, with as many neighbours of the depth in each column as the tile takes at once."""
    if tile.depth == 1:
        return in_panels(weights, tile.width)
    panels = in_panels(pad(weights, {-2: (0, -weights.size(-2) % tile.depth)}), tile.width)
    return panels.split_axis(-2, panels.size(-2) // tile.depth, tile.depth).move_axis(-2, -1).flatten(-2)
