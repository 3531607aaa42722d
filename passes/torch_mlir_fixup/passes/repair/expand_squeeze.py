"""Writes a Squeeze without axes as Ifs on its dynamic dimensions, which later stages prune or sink into.

%y = Squeeze(%x : [?,3])   =>   %y = If(size(%x, 0) == 1) { Squeeze(%x, [0]) } else { %x }
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.Squeeze"):
        return False
    guessed = set(unit.findings.believed)

    def expand(node: Node, build: Builder) -> list[Value] | Declined:
        if node not in guessed and node.results[0].tensor.shape is not None:
            return Declined("its rank is known")
        if not unit.had_control_flow and node in guessed:
            return Declined("the model declares its rank, and has no control flow")
        return _expand(node, build)

    return unit.rewrite(expand, "onnx.Squeeze")


def _expand(node: Node, build: Builder) -> list[Value] | Declined:
    source = result = node.operand(0)
    shape = source.tensor.shape
    if node.optional_operand(1) or shape is None:
        return Declined("it has axes, or an operand of unknown rank")
    # From the back, so that the axes before keep their numbers in either branch.
    for axis, size in reversed(list(enumerate(shape))):
        if size == 1:
            result = build.onnx("Squeeze", result, [axis])
        elif not isinstance(size, int):
            is_one, squeezed = build.onnx("Equal", build.size(source, axis), 1), Block()
            squeezed.outputs = [build.within(squeezed.nodes).onnx("Squeeze", result, [axis])]
            test = build.add("onnx.If", [is_one], [Value()])
            test.blocks, [result] = [Block(outputs=[result]), squeezed], test.results
    result.name = node.results[0].name
    return [result]
