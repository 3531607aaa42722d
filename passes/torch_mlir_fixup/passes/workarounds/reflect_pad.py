"""IREE rejects a reflecting Pad. Gather with mirrored indices does the same."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class ReflectPad(Workaround):
    """Replace a reflecting Pad by Gather. Declines pads that are negative or not constant."""

    flag = "fixup-reflect-pad"
    ops = ("onnx.Pad",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        if node.attrs.get("mode") != "reflect":
            return None
        result, pads, given = node.operand(0), node.operand(1).tensor.constant, node.optional_operand(3)
        axes = given.tensor.constant if given else range(result.tensor.rank or 0)
        if pads is None or axes is None or result.tensor.shape is None or pads.min(initial=0) < 0:
            return None
        for axis, before, after in zip(map(int, axes), pads.tolist(), pads[len(axes) :].tolist()):
            if before or after:
                size = build.scalar(build.size(result, axis))
                period = build.onnx("Max", build.onnx("Sub", build.onnx("Mul", size, 2), 2), 1)
                steps = build.onnx("Abs", build.onnx("Range", -before, build.onnx("Add", size, after), 1))
                phase = build.onnx("Mod", steps, period)
                indices = build.onnx("Min", phase, build.onnx("Sub", period, phase))
                result = build.onnx("Gather", result, indices, axis=axis)
        return [result]
