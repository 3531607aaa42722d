"""With the alignment flag of `bounded-sizes`, a tensor may start at any byte, such as after three bools.

A kernel does not mind. IREE's runtime fails to fill such a tensor with a number whose bytes differ, so a
kernel writes those. `--iree-stream-emulate-memset` would do the same, but a detector then gives wrong boxes.

%y = ConstantOfShape(%s) {1.0}   =>   %y = Expand(Where(Range(%s[-1]) >= 0, 1.0, 0), %s)
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import first_dynamic_crossing
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_FILLS_BYTES = Declined("IREE fills it byte by byte, or by a kernel")


def run(unit: Unit) -> bool:
    if not unit.function.opset or not first_dynamic_crossing(unit.function.body):
        return False
    unit.analyze()

    def compute(node: Node, build: Builder) -> list[Value] | Declined:
        if node.kind == "onnx.ConstantOfShape":
            return _constant_of_shape(node, build)
        return _pad(node, build) if node.kind == "onnx.Pad" else _FILLS_BYTES

    return unit.rewrite(compute)


def _needs_alignment(number: Array) -> bool:
    """A number of 8 bytes always gets a kernel."""
    return number.size == 1 and number.itemsize in (2, 4) and len(set(number.tobytes())) > 1


def _constant_of_shape(node: Node, build: Builder) -> list[Value] | Declined:
    number = node.attrs["value"].array() if "value" in node.attrs else None
    sizes = node.operand(0)
    if number is None or not _needs_alignment(number) or not sizes.tensor.integers:
        return _FILLS_BYTES
    places = build.onnx("Range", 0, build.onnx("Gather", sizes, -1), 1)
    is_inside = build.onnx("GreaterOrEqual", places, 0)
    row = build.onnx(
        "Where", is_inside, build.array(number.reshape(())), build.array(np.zeros((), number.dtype))
    )
    return [build.onnx("Expand", row, sizes)]


def _pad(node: Node, build: Builder) -> list[Value] | Declined:
    """A second Pad, of bools, tells where the number goes."""
    source, pads, filler = node.operand(0), node.operand(1), node.optional_operand(2)
    number = filler.tensor.constant if filler else None
    if number is None or not _needs_alignment(number) or node.attrs.get("mode", "constant") != "constant":
        return _FILLS_BYTES
    trues = build.onnx(
        "ConstantOfShape", build.onnx("Shape", source), value=Constant.of_array(np.ones(1, bool))
    )
    rest = [pads, None, axes] if (axes := node.optional_operand(3)) else [pads]
    is_inside, padded = build.onnx("Pad", trues, *rest), build.onnx("Pad", source, *rest)
    return [build.onnx("Where", is_inside, padded, build.array(number.reshape(())))]
