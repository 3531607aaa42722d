"""Puts separately lowered functions into one module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from torch_mlir import ir


def link(module: Any, parts: Iterable[Any]) -> None:
    """The parts are modules of functions. Each takes the place of its declaration, if there is one."""
    symbols = ir.SymbolTable(module.operation)
    for op in (op for part in parts for op in part.body.operations):
        if (name := op.attributes["sym_name"].value) in symbols:
            symbols.erase(symbols[name])
            op.attributes["sym_visibility"] = ir.StringAttr.get("private", module.context)
        op.clone(ir.InsertionPoint(module.body))


def nested_ops(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield inner.operation
                yield from nested_ops(inner.operation)


def foreign_op(module: Any, target: str) -> str | None:
    """The name of the first op that is not the target's."""
    names = (op.name for op in nested_ops(module.operation))
    return next((name for name in names if not name.startswith((f"{target}.", "func."))), None)
