"""Avoids IREE's silent defects at a join: where an If's branches meet, and around a loop. See docs/iree.md.

- A tensor that crosses is the only result of a launch, so it lies at the start of its buffer.
- Each size and integer that crosses is opaque, so no two sizes of a kernel turn out equal.
- No branch passes registers of two widths. No bool or float crosses, a while loop carries no condition, and
  no two blocks are merged.
- An If without results follows. It is the first op at the join, and IREE frees no earlier buffer too soon.

%y = If(%c) { yield %a } else { ... }
    =>   %y = If(%c) { fence; %own = copy(%a); fence; yield %own } else { ... }; If(never) { fence }
"""

from __future__ import annotations

from torch_mlir_fixup.analysis.allocations import (
    Allocations,
    is_dynamic,
    is_given,
    is_update_in_place,
    uncast,
)
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.nesting import is_while_loop, nest_joins
from torch_mlir_fixup.build.opaque import FENCED, Opaque, integer_value, is_fenced
from torch_mlir_fixup.build.wide_scalars import widen_scalars
from torch_mlir_fixup.ir.applied import HOST_SIZES, mark
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, LoopView, branch
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_IS_WIDE = Declined("it passes no bool and no float")


def run(unit: Unit) -> bool:
    function = unit.function
    # A fence is a run-time check, if one that always holds.
    if is_fenced(function) or unit.options.strict or not any(map(_is_join, function.body.walk())):
        return False
    unit.commit_types()
    entry: list[Node] = []
    opaque = Opaque(Builder(entry, None, function.opset))
    unit.rewrite(lambda node, build: (_is_join(node) and widen_scalars(node, build)) or _IS_WIDE)
    nest_joins(function, opaque)
    _Fencing(function, opaque).block(function.body)
    function.body.nodes[:0] = entry
    mark(FENCED, function)
    # From here on, an analysis cannot tell which sizes are equal.
    if function.opset and any(is_dynamic(value) for node in function.body.walk() for value in node.results):
        mark(HOST_SIZES, function)
    return True


def _is_join(node: Node) -> bool:
    return node.kind in CONTROL_FLOW and bool(node.results)


class _Fencing:
    def __init__(self, function: Function, opaque: Opaque) -> None:
        self._opset, self._opaque = function.opset, opaque
        self._allocations = Allocations(function.body)
        self._read = {value for node in function.body.nodes for value in node.reads()}
        self._outermost = set(function.body.nodes)
        self._depth = 0

    def block(self, block: Block) -> None:
        nodes: list[Node] = []
        for node in block.nodes:
            build = Builder(nodes, node, self._opset)
            if _is_join(node):
                self._join(node, build)
                continue
            for inner in node.blocks:
                self.block(inner)
            nodes.append(node)
        block.nodes = nodes

    def _join(self, node: Node, build: Builder) -> None:
        token = self._if(node, build) if node.kind in IFS else self._loop(LoopView(node), build)
        build.nodes.append(node)
        self._opaque.empty_if(build, token)

    def _if(self, node: Node, build: Builder) -> Value:
        """Returns a new result, which is 0."""
        for taken in (True, False):
            block = branch(node, taken)
            at_risk = [self._branch_needs_copy(node, block, value) for value in block.outputs]
            self._end(block, build, at_risk, needs_fence=not taken)
            # If both branches took it from outside, it would become a select.
            block.outputs.append(
                self._opaque.shared_zero if taken else self._opaque.zero(build.within(block.nodes))
            )
        return node.add_result(integer_value())

    def _loop(self, loop: LoopView, build: Builder) -> Value:
        """Returns a new result, which is 0."""
        initial = self._in_own_buffers(build, loop.initial, list(map(self._may_lie_behind, loop.initial)))
        loop.node.operands[2:] = self._hide_integers(build, initial)
        self._depth += 1
        self._end(loop.body, build, [False, *map(self._trip_needs_copy, loop.carried_yields)])
        self._depth -= 1
        if is_while_loop(loop.node):
            # With an allocation to hoist, IREE tests the condition last in a trip, and does not carry it.
            # It would share one allocation between a loop and the loops inside it.
            first: list[Node] = []
            self._opaque.unread_tensor(build.within(first), self._depth)
            loop.body.nodes[:0] = first
        following = self._opaque.zero(build.within(loop.body.nodes))
        loop.add_carried(self._opaque.zero(build), integer_value(), following, token := integer_value())
        return token

    def _may_lie_behind(self, value: Value) -> bool:
        type = value.type
        if not isinstance(type, TensorType) or type.mutable or type.shape is None or 0 in type.shape:
            return False
        return not is_given(value) and self._allocations.may_share_with_dynamic(value)

    def _branch_needs_copy(self, node: Node, block: Block, value: Value) -> bool:
        if not self._may_lie_behind(value):
            return False
        assert isinstance(value.type, TensorType)
        # Sizes can only turn out equal if there are two, and it only matters if a kernel reads them.
        has_two_sizes = sum(not isinstance(size, int) for size in value.type.shape or ()) > 1
        is_only_returned = node in self._outermost and self._read.isdisjoint(node.results)
        return (has_two_sizes and not is_only_returned) or not self._allocations.is_alone(value, block)

    def _trip_needs_copy(self, value: Value) -> bool:
        """IREE finds out late that a size is the same on every trip."""
        source = uncast(value).producer
        if source and is_update_in_place(source):
            value = source.operand(0)
            source = uncast(value).producer
        if source is None and is_dynamic(uncast(value)):
            return isinstance(value.type, TensorType) and 0 not in (value.type.shape or (0,))
        return self._may_lie_behind(value)

    def _end(self, block: Block, outside: Builder, at_risk: list[bool], needs_fence: bool = False) -> None:
        self.block(block)
        build = outside.within(block.nodes)
        kept = [uncast(value).producer for value, copied in zip(block.outputs, at_risk) if not copied]
        for update in dict.fromkeys(filter(None, kept)):
            if is_update_in_place(update) and update in block.nodes:
                self._launch_alone(update, block, build)
        outputs = self._in_own_buffers(build, block.outputs, at_risk)
        if needs_fence and not any(at_risk):
            self._opaque.fence(build)
        block.outputs = self._hide_integers(build, outputs)

    def _hide_integers(self, build: Builder, values: list[Value]) -> list[Value]:
        return [self._opaque.integer(build, value) if value.type == INT else value for value in values]

    def _launch_alone(self, node: Node, block: Block, build: Builder) -> None:
        """IREE may copy a buffer before it updates it. A copy of ours would cost that on every trip."""
        alone: list[Node] = []
        self._opaque.fence(build.within(alone))
        alone.append(node)
        self._opaque.fence(build.within(alone))
        place = block.nodes.index(node)
        block.nodes[place : place + 1] = alone

    def _in_own_buffers(self, build: Builder, values: list[Value], at_risk: list[bool]) -> list[Value]:
        if not any(at_risk):
            return list(values)
        self._opaque.fence(build)
        owned = list(values)
        for index in (index for index, copied in enumerate(at_risk) if copied):
            owned[index] = self._opaque.copy(build, values[index])
            self._opaque.fence(build)
        return owned
