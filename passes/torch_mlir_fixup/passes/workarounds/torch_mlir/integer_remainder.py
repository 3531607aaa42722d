"""torch-mlir gives `%` of two integers the dividend's sign, as C does. Python's has the divisor's.

%r = remainder.int(%a, %b)   =>   %r = %a - floordiv.int(%a, %b) * %b
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import bounds
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import INT
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_REMAINDER = "torch.aten.remainder.int"


def run(unit: Unit) -> bool:
    if not unit.function.contains(_REMAINDER):
        return False
    unit.analyze()
    return unit.rewrite(_by_floor_division, _REMAINDER)


def _by_floor_division(node: Node, build: Builder) -> list[Value] | Declined:
    a, b = node.operand(0), node.operand(1)
    if not (_may_be_negative(a) or _may_be_negative(b)):
        return Declined("neither operand can be negative")
    quotient = build.torch("aten.floordiv.int", INT, a, b)
    return [build.torch("aten.sub.int", INT, a, build.torch("aten.mul.int", INT, quotient, b))]


def _may_be_negative(value: Value) -> bool:
    known = single_integer(value.fact)
    return known is None or bounds(known)[0] < 0
