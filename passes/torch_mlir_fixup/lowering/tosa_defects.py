"""Ops that the stock TOSA pipeline miscompiles with no error. They go to the host instead."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from torch_mlir_fixup.ir.effects import aten_name
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.lowering.linking import nested_ops

# These only move elements. TOSA's indices have 32 bits, which is enough for any that is in range.
_MOVING_NAMES = """broadcast_to cat clone embedding flatten flip gather index index_put index_select permute
    reshape scatter slice slice_scatter squeeze transpose unflatten unsqueeze view"""
_MOVING = set(_MOVING_NAMES.split())
# Within one element type, these give the same bits whether or not the highest one is a sign.
_SIGNLESS = {
    "add",
    "sub",
    "mul",
    "eq",
    "ne",
    "where",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_not",
}
_NARROW_TYPE = re.compile(r"[<x](i8|i16|i32|f16|f32)>")


class TosaDefects:
    """`lower` gives the module that the stock pipeline makes of one node, or None if it rejects the node."""

    def __init__(self, lower: Callable[[Node], Any]) -> None:
        self._lower = lower
        self._narrows: dict[tuple[object, ...], bool] = {}

    def why_wrong(self, node: Node) -> str | None:
        if aten_name(node) in _MOVING or not node.op.startswith("torch.aten."):
            return None
        types = [value.type for value in (*node.reads(), *node.results)]
        dtypes = {type.dtype or "" for type in types if isinstance(type, TensorType)} - {"i1"}
        if any(dtype.startswith("ui") for dtype in dtypes) and not _is_signless(node, dtypes):
            return "the stock TOSA lowering would take its unsigned integers for signed ones"
        if dtypes == {"si64"} and self._is_narrowed(node, (node.op, *types)):
            return "the stock TOSA lowering would cut its int64 to 32 bits"
        return None

    def _is_narrowed(self, node: Node, kind: tuple[object, ...]) -> bool:
        """Asks the pipeline itself, since it narrows some ops and not others."""
        if kind not in self._narrows:
            module = self._lower(node)
            self._narrows[kind] = module is not None and any(map(_narrows, nested_ops(module.operation)))
        return self._narrows[kind]


def _is_signless(node: Node, dtypes: set[str]) -> bool:
    return len(dtypes) == 1 and aten_name(node) in _SIGNLESS and not node.op.endswith(".Scalar")


def _narrows(op: Any) -> bool:
    """The shift of a product is a constant of 8 bits, so constants count only through the ops on them."""
    if op.name == "tosa.const" or (op.name == "tosa.cast" and str(op.operands[0].type).endswith("i1>")):
        return False
    return any(_NARROW_TYPE.search(str(result.type)) for result in op.results)
