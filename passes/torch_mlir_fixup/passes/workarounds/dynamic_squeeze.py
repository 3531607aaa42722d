"""A Squeeze of a dynamic axis lowers to an invalid `collapse_shape`. Gather at index 0 does not."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class DynamicSqueeze(Workaround):
    """Replace a Squeeze of a dynamic axis by Gather, with a check unless the size is known to be 1."""

    flag = "fixup-dynamic-squeeze"
    ops = ("onnx.Squeeze",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        result, given = node.operand(0), node.optional_operand(1)
        shape, squeezed = result.tensor.shape, node.results[0].tensor.shape
        if not shape or squeezed is None or result.tensor.static_shape is not None:
            return None
        if given and given.tensor.constant is not None and given.tensor.constant.size:
            axes = {axis % len(shape) for axis in given.tensor.constant.ravel().tolist()}
            if all(shape[axis] == 1 for axis in axes):
                return None
        elif (given and given.tensor.constant is None) or node.results[0] in unit.findings.doubtful:
            return None
        else:
            # Without axes, the enclosing conditions have told which sizes are 1.
            axes = {axis for axis, size in enumerate(shape) if size not in squeezed}
        for axis in sorted(axes, reverse=True):
            if shape[axis] != 1 and node in unit.findings.unproven:
                is_one = build.onnx("Equal", build.size(node.operand(0), axis), 1)
                unit.check(build, node, is_one, f"size {axis} of its operand must be 1")
            result = build.onnx("Gather", result, 0, axis=axis)
        return [result]
