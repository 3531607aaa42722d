"""Passes a mutable tensor through an If or a loop by value, where no alias could observe the difference.

    %y = If(%c) { yield %x * 2 } else { yield %x + 1 }; relu_(%y)   =>   %y = copy(If(%c) {...}); relu_(%y)

`value-semantics` follows one object under many names. Here one name stands for several objects. A copy is as
good as its original if the original is not used again, or if neither of the two is ever written.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.aliases import find_aliases, mutated_operands
from torch_mlir_fixup.ir.control import LoopView, border_flows
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType, by_value
from torch_mlir_fixup.passes.framework.unit import Unit

_CONTROL_FLOW = ("torch.prim.If", "torch.prim.Loop")


def run(unit: Unit) -> bool:
    if not unit.function.contains(*_CONTROL_FLOW):
        return False
    body, changed = unit.function.body, False
    for block in [body, *(block for node in body.walk() for block in node.blocks)]:
        for node in [node for node in block.nodes if node.op in _CONTROL_FLOW]:
            for index, result in enumerate(node.results):
                is_mutable = isinstance(result.type, TensorType) and result.type.mutable
                if is_mutable and _Border(body, block, node, index).can_be_copied():
                    _copy(block, node, index)
                    changed = True
    return changed


def _defined_in(block: Block) -> set[Value]:
    values = {result for node in block.walk() for result in node.results}
    return values.union(*(inner.args for node in block.walk() for inner in node.blocks))


class _Border:
    """Result `index` of `node`, which stands in `block`, as it would be with copies."""

    def __init__(self, body: Block, block: Block, node: Node, index: int) -> None:
        self._block, self._node, self._index = block, node, index
        self._aliases = find_aliases(body, without=(node, index))
        self._written = {value for inner in body.walk() for value in mutated_operands(inner)}

    def can_be_copied(self) -> bool:
        flow = border_flows(self._node)[self._index]
        if self._node.op == "torch.prim.If":
            result, *yields = flow
            return all(
                self._lies_in(value, _defined_in(block)) or self._are_never_written(value, result)
                for value, block in zip(yields, self._node.blocks)
            )
        initial, arg, yielded, result = flow
        # A body may pass its argument on, and then the argument is what the next trip gets.
        enters = self._is_given_away(initial) or self._are_never_written(initial, arg, result)
        local = _defined_in(self._node.blocks[0]) | {arg}
        stays_inside = self._lies_in(arg, local) or self._are_never_written(arg, result)
        goes_round = self._lies_in(yielded, local) or self._are_never_written(yielded, arg, result)
        return enters and stays_inside and goes_round

    def _lies_in(self, value: Value, values: set[Value]) -> bool:
        return values.issuperset(self._aliases.of(value))

    def _are_never_written(self, *values: Value) -> bool:
        return all(self._written.isdisjoint(self._aliases.of(value)) for value in values)

    def _is_given_away(self, initial: Value) -> bool:
        """Whether the tensor is made just before the loop, which is its last reader."""
        position = self._block.nodes.index(self._node)
        if not self._lies_in(initial, _defined_in(Block(nodes=self._block.nodes[:position]))):
            return False
        later = [value for node in self._block.nodes[position:] for value in node.reads()]
        later += self._block.outputs
        later.remove(initial)
        return set(self._aliases.of(initial)).isdisjoint(later)


def _copy(block: Block, node: Node, index: int) -> None:
    old = node.results[index]
    type = by_value(old.type)
    before: list[Node] = []
    if node.op == "torch.prim.If":
        for inner in node.blocks:
            inner.outputs[index] = Builder(inner.nodes, node, 0).cast(inner.outputs[index], type)
    else:
        loop = LoopView(node)
        initial, args, yields = loop.initial, loop.carried_args, loop.carried_yields
        initial[index] = Builder(before, node, 0).cast(initial[index], type)
        yields[index] = Builder(loop.body.nodes, node, 0).cast(yields[index], type)
        old_arg, args[index] = args[index], Value(type)
        loop.set_carried(initial, args, yields, loop.carried_results)
        entry: list[Node] = []
        substitute(loop.body, {old_arg: Builder(entry, node, 0).cast(args[index], old_arg.type)})
        loop.body.nodes[:0] = entry
    node.results[index] = Value(type)
    node.results[index].producer = node
    after: list[Node] = []
    substitute(block, {old: Builder(after, node, 0).cast(node.results[index], old.type)})
    position = block.nodes.index(node)
    block.nodes[position : position + 1] = [*before, node, *after]
