"""Corrects what the stock StableHLO pipeline has written."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.lowering.linking import nested_ops


def mend_stablehlo(module: Any) -> None:
    with module.context:
        for op in list(nested_ops(module.operation)):
            # Stock compares and shifts every integer as a signed one.
            if op.name == "stablehlo.compare" and _is_unsigned(op):
                op.attributes["compare_type"] = ir.Attribute.parse("#stablehlo<comparison_type UNSIGNED>")
            elif op.name == "stablehlo.shift_right_arithmetic" and _is_unsigned(op):
                _rename(op, "stablehlo.shift_right_logical")
            # Folding leaves some constants in `arith`, which is no StableHLO.
            elif op.name == "arith.constant" and isinstance(op.result.type, ir.RankedTensorType):
                _rename(op, "stablehlo.constant")


def _is_unsigned(op: Any) -> bool:
    return str(op.operands[0].type.element_type).startswith("ui")


def _rename(old: Any, name: str) -> None:
    operands, attributes = list(old.operands), dict(old.attributes.items())
    point = ir.InsertionPoint(old)
    new = ir.Operation.create(name, [old.result.type], operands, attributes, loc=old.location, ip=point)
    old.result.replace_all_uses_with(new.result)
    old.erase()
