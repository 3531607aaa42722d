"""Reads and makes host code, as IREE has it after its phase `hal`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from iree.compiler import ir


def host_ops(module: Any) -> list[Any]:
    """By then an If or a loop is a branch between blocks, so no op holds another."""
    tops = (op.operation for op in module.body.operations)
    functions = [op for op in tops if op.name in ("util.func", "util.initializer")]
    return [op.operation for each in functions for block in each.regions[0].blocks for op in block.operations]


def first_fence(values: Iterable[Any]) -> Any:
    return next((value for value in values if str(value.type) == "!hal.fence"), None)


def make(name: str, type: str, *operands: Any, **attributes: Any) -> Any:
    return ir.Operation.create(name, [ir.Type.parse(type)], list(operands), attributes).result
