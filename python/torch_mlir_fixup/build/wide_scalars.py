"""Passes no bool and no float through an If or around a loop. IREE keeps those in registers of 32 bits."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.control import IFS, LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import BOOL, FLOAT, INT, TensorType, Type, fact_of

# For each narrow type: the type that takes its place, the op that leads there, and the one that leads back.
_FORMS: dict[Type, tuple[Type, str, str]] = {
    BOOL: (INT, "aten.Int.bool", "aten.Bool.int"),
    FLOAT: (TensorType("f64", ()), "prim.NumToTensor.Scalar", "aten.Float.Tensor"),
}


def widen_scalars(node: Node, build: Builder) -> list[Value] | None:
    """Appends the If or loop, and returns what replaces its results. None if it passes no such value."""
    if not any(result.type in _FORMS for result in node.results):
        return None
    if node.kind in IFS:
        for block in node.blocks:
            block.outputs = _widened(build.within(block.nodes), block.outputs)
    else:
        loop = LoopView(node)
        node.operands[2:] = _widened(build, loop.initial)
        loop.body.outputs[1:] = _widened(build.within(loop.body.nodes), loop.carried_yields)
        first: list[Node] = []
        narrow = loop.carried_args
        loop.body.args[1:], restored = _stand_ins(build.within(first), narrow)
        substitute(loop.body, dict(zip(narrow, restored)))
        loop.body.nodes[:0] = first
    build.nodes.append(node)
    node.results, restored = _stand_ins(build, node.results)
    for result in node.results:
        result.producer = node
    return restored


def _widened(build: Builder, values: list[Value]) -> list[Value]:
    return [
        build.torch(form[1], form[0], value) if (form := _FORMS.get(value.type)) else value
        for value in values
    ]


def _stand_ins(build: Builder, values: list[Value]) -> tuple[list[Value], list[Value]]:
    """New values of the wide types, and the same in their former types."""
    wide, restored = list(values), list(values)
    for index, value in enumerate(values):
        if value.type in _FORMS:
            type, _, back = _FORMS[value.type]
            wide[index] = Value(type, fact=fact_of(type))
            restored[index] = build.torch(back, value.type, wide[index])
    return wide, restored
