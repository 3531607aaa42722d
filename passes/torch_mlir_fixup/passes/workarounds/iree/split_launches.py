"""Keeps the scratch memory of a deep model to that of one layer.

Within one launch, IREE reuses memory only among tensors whose sizes it sees are equal. It loses sight of a
dynamic batch size at each product that has several batch axes. A check ends the launch, as those of
torch-mlir's own Reshape do.

%p = MatMul(%a, %b); ...; Reshape(%c)
    =>   %p = MatMul(%a, %b); ...; assert(size(%p) == size(%a)); Reshape(%c)
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.opaque import hidden
from torch_mlir_fixup.ir.applied import HOST_SIZES, has_run
from torch_mlir_fixup.ir.graph import Block, Node
from torch_mlir_fixup.ir.types import BOOL, INT
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function = unit.function
    if unit.options.strict or has_run(HOST_SIZES, function) or not function.contains("onnx.MatMul"):
        return False
    unit.commit_types()
    return _split(function.body, function.opset)


def _split(block: Block, opset: int) -> bool:
    nodes: list[Node] = []
    waiting: tuple[Node, int] | None = None
    changed = False
    for node in block.nodes:
        for inner in node.blocks:
            changed |= _split(inner, opset)
        if node.kind == "onnx.MatMul" and (axis := _lost_axis(node)) is not None:
            waiting = node, axis
        if waiting and node.kind == "onnx.Reshape" and node.operand(0).tensor.static_shape is None:
            _check_size(Builder(nodes, waiting[0], opset), *waiting)
            waiting, changed = None, True
        nodes.append(node)
    block.nodes = nodes
    return changed


def _lost_axis(product: Node) -> int | None:
    own, result = product.operand(0).tensor.shape or (), product.results[0].tensor.shape or ()
    axes = range(len(result) - 2) if len(own) == len(result) > 3 else ()
    return next((axis for axis in axes if not isinstance(own[axis], int) and own[axis] == result[axis]), None)


def _check_size(build: Builder, product: Node, axis: int) -> None:
    sizes = [build.torch("aten.size.int", INT, x, axis) for x in (product.operand(0), product.results[0])]
    build.check(hidden(build.torch("aten.eq.int", BOOL, *sizes)), f"{product.label}: it keeps its batch size")
