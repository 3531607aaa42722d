"""Weights are laid out once, while importing. Nothing is read before the module is written."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, byte_size
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.fusion.anchors.launching import launch, machine
from torch_mlir_fixup.fusion.anchors.panels import as_stored, in_panels
from torch_mlir_fixup.ir.constants import Constant, Raw
from torch_mlir_fixup.kernels.copies import PanelColumns

_BECAUSE = "IREE would move the weights when the module loads, or on every run, and keep both forms"


def _constant_of(x: Tensor) -> Constant:
    source = x.value.producer
    constant = source.attrs.get("value") if source and source.kind == "onnx.Constant" else None
    if not isinstance(constant, Constant) or x.dtype not in (*TO_NUMPY, "bf16"):
        decline("its operand is no constant")
    require(constant.attribute is None, "its operand is part of the MLIR")
    return constant


def _moved(x: Tensor, recipe: Hashable, move: Callable[[Array], Array]) -> Tensor:
    """Two ops that do the same to one constant give one constant, which is stored once."""
    old, shape = _constant_of(x), current().node.results[0].tensor.static_shape
    if shape is None:
        decline("its result has dynamic sizes")

    def read() -> Raw:
        elements = np.frombuffer(old.read() or b"", f"u{byte_size(old.dtype, ())}")
        return move(elements.reshape(old.shape)).ravel().view(np.uint8).data

    key = op_name(), recipe, shape
    return op.Constant(value=old.derived.setdefault(key, Constant(old.dtype, shape, read, old.name)))


@decomposes("Reshape", "Unsqueeze", "Squeeze", because=_BECAUSE, name="constant-layout")
def reshaped(x: Tensor, _: Tensor | None, *, allowzero: int = 0) -> Tensor:
    return _moved(x, (), np.asarray)


@decomposes("Transpose", because=_BECAUSE, name="constant-layout")
def transposed(x: Tensor, *, perm: Sequence[int] = ()) -> Tensor:
    order = tuple(perm or reversed(range(x.rank)))
    return _moved(x, order, lambda array: array.transpose(order))


@decomposes("Pad", because=_BECAUSE, name="constant-layout")
def padded(x: Tensor, pads: Tensor, value: Tensor | None, *, mode: str) -> Tensor:
    amounts = pads.constant
    if amounts is None or amounts.min(initial=0) < 0 or mode != "constant" or not current().node.made_by:
        decline("it is the model's own, or does not only add")
    require(value is None or x.dtype == "bf16" or value.constant == 0, "it does not add zeros")
    return _moved(x, amounts.tobytes(), lambda array: np.pad(array, amounts.reshape(2, -1).T))


@decomposes("Gather", because=_BECAUSE, name="constant-layout")
def rearranged(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    picks, size = indices.constant if indices.value.tensor.constant is not None else None, x.static_size(axis)
    if picks is None or size is None or not current().node.made_by:
        decline("it is the model's own, or its indices come at run time")
    require(picks.size and -size <= picks.min() and picks.max() < size, "its indices are out of range")
    return _moved(x, (picks.tobytes(), axis), lambda array: array.take(picks, axis))


@decomposes("Gather", because="a table that is also multiplied would be stored in two layouts")
def tied_embedding(table: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    constant = _constant_of(table)
    require(table.rank == 2 and axis == 0 and not constant.is_small, "it picks no rows of a large matrix")
    require(table.dtype in ("f32", "f16", "bf16") and math.prod(constant.shape), "its table is not of floats")
    require(table.value in current().context.transposed, "its table is not multiplied")
    stored, width = as_stored(table), machine().tile_for(constant.shape[0]).width
    operands = [in_panels(stored.T[None], width), indices.to("si64")]
    kernel = PanelColumns(machine(), constant.shape[0], width)
    return launch(kernel, operands, [*indices.shape, table.size(1)], stored.dtype).to(table.dtype)
