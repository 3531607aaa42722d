"""Edits IREE's VM code so that neither defect of `registers.py` can arise."""

from __future__ import annotations

from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.registers import (
    edges_of,
    function_bodies,
    last_op,
)


def protect_registers(module: Any) -> None:
    """`module` is IREE's, after its phase `vm`."""
    for blocks in function_bodies(module):
        _widen(blocks)
        _lead_with_a_no_op(blocks)


def _lead_with_a_no_op(blocks: list[Any]) -> None:
    """No value then has its last use in the first op of a block. The runtime ignores a trace."""
    for block in blocks[1:]:
        if len(block.arguments):
            attributes = {"event_name": ir.StringAttr.get("")}
            ir.Operation.create("vm.trace", attributes=attributes, ip=ir.InsertionPoint.at_block_begin(block))


def _widen(blocks: list[Any]) -> None:
    """Pass 32-bit integers in 64 bits, so that all registers that a branch moves have one width."""
    narrow, wide = ir.IntegerType.get_signless(32), ir.IntegerType.get_signless(64)
    arguments: dict[Any, Any] = {}
    for terminator in map(last_op, blocks):
        for edge in edges_of(terminator):
            for position, (value, argument) in enumerate(zip(edge.passed, edge.target.arguments), edge.start):
                if value.type == narrow:
                    terminator.operands[position] = _convert("vm.ext.i32.i64.u", value, wide, terminator)
                    arguments[argument] = edge.target
    for argument, block in arguments.items():
        argument.set_type(wide)
        low_half = _convert("vm.trunc.i64.i32", argument, narrow, block.operations[0])
        argument.replace_all_uses_except(low_half, low_half.owner.operation)


def _convert(name: str, value: Any, type: Any, before: Any) -> Any:
    return ir.Operation.create(name, [type], [value], ip=ir.InsertionPoint(before)).result
