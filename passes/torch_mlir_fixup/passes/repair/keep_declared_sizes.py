"""Keeps a size that the model declares and that only a run can confirm, behind a run-time check.

%y : [6,4] = Reshape(%x, %target)
=>   %r = Reshape(%x, %target); assert(Shape(%r) == [6,4]); Reshape(%r, [6,4])

Only for TOSA and StableHLO, which need static sizes. An exporter may have written what it traced.
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.declared import declared_sizes
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, type_of
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_NOTHING_TO_KEEP = Declined("it declares no static size that inference leaves dynamic")


def run(unit: Unit) -> bool:
    if unit.options.strict or unit.function.types_are_true or not unit.target.has_fixed_buffers:
        return False
    unit.analyze()
    declared = declared_sizes(unit.function)

    def keep(node: Node, build: Builder) -> list[Value] | Declined:
        if declared.keys().isdisjoint(node.results):
            return _NOTHING_TO_KEEP
        return [_checked(unit, node, build, v, declared[v]) if v in declared else v for v in build.keep(node)]

    return bool(declared) and unit.rewrite(keep)


def _checked(unit: Unit, node: Node, build: Builder, value: Value, shape: tuple[int, ...]) -> Value:
    value.type = type_of(value.fact) or UNTYPED
    for axis, size in enumerate(shape):
        if value.tensor.shape and value.tensor.shape[axis] != size:
            # torch-mlir takes `size == 0` for false.
            fits = build.onnx("Equal" if size else "LessOrEqual", build.size(value, axis), size)
            unit.check(build, node, fits, f"its result must have the declared sizes {list(shape)}")
    result = build.onnx("Reshape", value, shape, allowzero=1)
    result.name = value.name
    return result
