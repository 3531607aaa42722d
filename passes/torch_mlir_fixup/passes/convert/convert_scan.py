"""`onnx.Scan` to a counted `onnx.Loop` that gathers its slices and then reorders its outputs."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dims import unknown
from torch_mlir_fixup.facts.values import Tensor, of_integers
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, type_of
from torch_mlir_fixup.passes.framework.refusals import require_convertible
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    if not unit.function.contains("onnx.Scan"):
        return False
    require_convertible(unit, "onnx.Scan")
    return unit.rewrite(lambda node, build: _convert(unit, LoopView(node), build), "onnx.Scan")


def _typed(fact: Tensor) -> Value:
    return Value(type_of(fact) or UNTYPED, fact=fact)


def _convert(unit: Unit, scan: LoopView, build: Builder) -> list[Value]:
    node = scan.node
    axes = [scan.scan_option("scan_input_axes", index) for index in range(len(scan.scan_inputs))]
    first, *others = (build.scalar(build.size(source, axis)) for source, axis in zip(scan.scan_inputs, axes))
    for other in others:
        if other.tensor.integers != first.tensor.integers:
            unit.check(build, node, build.onnx("Equal", first, other), "its scan inputs must have one length")
    trip, going = _typed(of_integers("si64", (), [unknown()])), _typed(of_integers("i1", (), [1]))
    slicing: list[Node] = []
    inside, slices = build.within(slicing), {}
    for index, (source, arg, axis) in enumerate(zip(scan.scan_inputs, scan.scan_args, axes)):
        backwards = scan.scan_option("scan_input_directions", index)
        position = inside.onnx("Sub", inside.onnx("Sub", first, 1), trip) if backwards else trip
        slices[arg] = inside.onnx("Gather", source, position, axis=axis)
    substitute(scan.body, slices)
    stacks = []
    for index, result in enumerate(scan.scan_results):
        sizes = list(result.tensor.shape or ())
        length = sizes.pop(scan.scan_option("scan_output_axes", index))
        stacks.append(_typed(Tensor(result.tensor.dtype, (length, *sizes))))
    loop = build.add("onnx.Loop", [first, None, *scan.initial], scan.carried_results + stacks)
    loop.blocks = [
        Block([trip, going, *scan.carried_args], slicing + scan.body.nodes, [going, *scan.body.outputs])
    ]
    for index, stack in enumerate(stacks):
        if scan.scan_option("scan_output_directions", index):
            forwards = build.onnx("Range", 0, first, 1)
            stack = build.onnx("Gather", stack, build.onnx("Sub", build.onnx("Sub", first, 1), forwards))
        axis = scan.scan_option("scan_output_axes", index) % (stack.tensor.rank or 1)
        stacks[index] = build.cast(build.move_axis(stack, 0, axis), scan.scan_results[index].type)
    return scan.carried_results + stacks
