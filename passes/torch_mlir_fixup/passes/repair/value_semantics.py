"""Threads TorchScript's mutable tensors and lists through If and Loop as plain values.

    %l = []; Loop { append(%l, %x) }; use(%l)   =>   %r = Loop(%l = []) { yield %l + [%x] }; use(%r)

torch-mlir removes mutation only from straight-line code. Here each use of a tensor gets a mutable copy
of its current value, and an in-place op's copy becomes the new value.
"""

from __future__ import annotations

from collections import ChainMap

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.aliases import find_aliases, mutated_operands, unstable_values
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, LoopView, border_flows
from torch_mlir_fixup.ir.effects import is_in_place
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import ListType, TensorType, Type, by_value
from torch_mlir_fixup.passes.framework.unit import Unit

_APPEND = "torch.aten.append.t"


def run(unit: Unit) -> bool:
    """Leaves alone an object that changes through a view or an argument."""
    if not unit.function.contains("torch.prim.If", "torch.prim.Loop"):
        return False
    objects = _objects(unit.function.body)
    if objects:
        _Threader(objects, unit.function.opset).block(unit.function.body, ChainMap())
    return bool(objects)


def _by_value(type: Type) -> Type:
    """A list keeps its type, since its items are not threaded."""
    return by_value(type) if isinstance(type, TensorType) else type


def _objects(body: Block) -> dict[Value, Value]:
    """Maps each name of an object that can be threaded to the value that first defines the object."""
    aliases, unstable = find_aliases(body), unstable_values(body)
    mutators: dict[Value, list[Node]] = {}
    involved: set[Value] = set()
    for node in body.walk():
        for value in mutated_operands(node):
            mutators.setdefault(value, []).append(node)
        if node.op in CONTROL_FLOW:
            involved.update(value for flow in border_flows(node) for value in flow)
            for block in node.blocks:
                local = {result for inner in block.nodes for result in inner.results}
                involved.update(v for inner in block.nodes for v in mutated_operands(inner) if v not in local)
    sources = _sources(body)
    objects: dict[Value, Value] = {}
    for group in aliases.all():
        writes = [node for value in group for node in mutators.get(value, ())]
        are_tensors = all(isinstance(value.type, TensorType) for value in group)
        if not writes and are_tensors and not involved.isdisjoint(group):
            # Nothing changes, so every name may be an object of its own.
            objects.update((value, value) for value in group if value in involved)
        elif writes and not any(value in body.args for value in group):
            if are_tensors and unstable.isdisjoint(group) and not involved.isdisjoint(group):
                objects.update(_one_object(group, sources) if all(map(is_in_place, writes)) else {})
            elif not are_tensors:
                objects.update(_appended_lists(group, sources, mutators, body))
    return objects


def _sources(body: Block) -> dict[Value, list[Value]]:
    """The values that are the very same object as some others."""
    sources: dict[Value, list[Value]] = {}
    for node in body.walk():
        if node.op == "torch.prim.If":
            sources.update((result, list(yields)) for result, *yields in border_flows(node))
        elif node.op == "torch.prim.Loop":
            for initial, arg, yielded, result in border_flows(node):
                sources[arg] = sources[result] = [initial, yielded]
        elif node.results and (is_in_place(node) or node.op in (_APPEND, "torch.tensor_static_info_cast")):
            sources[node.results[0]] = [node.operand(0)]
    return sources


def _one_object(names: list[Value], sources: dict[Value, list[Value]]) -> dict[Value, Value]:
    roots = [value for value in names if value not in sources]
    return dict.fromkeys(names, roots[0]) if len(roots) == 1 else {}


def _appended_lists(
    group: list[Value], sources: dict[Value, list[Value]], mutators: dict[Value, list[Node]], body: Block
) -> dict[Value, Value]:
    """The tensors that a list holds are in its group too, and must not change."""
    lists = [value for value in group if not isinstance(value.type, TensorType)]
    appends_only = all(node.op == _APPEND for value in group for node in mutators.get(value, ()))
    is_local = all(
        isinstance(value.type, ListType) and not isinstance(value.type.element, ListType) for value in lists
    )
    return _one_object(lists, sources) if appends_only and is_local else {}


class _Threader:
    def __init__(self, objects: dict[Value, Value], opset: int) -> None:
        self._objects, self._opset = objects, opset

    def block(self, block: Block, current: ChainMap[Value, Value], args_are_values: bool = False) -> None:
        """`current` maps each object to its present value."""
        nodes, block.nodes = block.nodes, []
        build = Builder(block.nodes, None, self._opset)
        if not args_are_values:
            self._define(build, block.args, current)
        for node in nodes:
            build = Builder(block.nodes, node, self._opset)
            if node.op in CONTROL_FLOW and not node.is_onnx:
                self._control(node, build, current)
            elif node.op == _APPEND and node.operand(0) in self._objects:
                target, item = self._objects[node.operand(0)], self._use(build, node.operand(1), current)
                single = build.torch("prim.ListConstruct", target.type, item)
                current[target] = build.torch("aten.add.t", target.type, current[target], single)
            else:
                self._plain(node, build, current)
        if not args_are_values:
            block.outputs = [self._use(build, value, current) for value in block.outputs]

    def _use(self, build: Builder, value: Value, current: ChainMap[Value, Value]) -> Value:
        return build.cast(current[self._objects[value]], value.type) if value in self._objects else value

    def _define(self, build: Builder, values: list[Value], current: ChainMap[Value, Value]) -> None:
        for value in values:
            if self._objects.get(value) is value:
                current[value] = build.cast(value, _by_value(value.type))

    def _plain(self, node: Node, build: Builder, current: ChainMap[Value, Value]) -> None:
        written = mutated_operands(node)
        copies = {value: self._use(build, value, current) for value in node.operands if value}
        node.operands = [value and copies[value] for value in node.operands]
        for inner in node.blocks:
            self.block(inner, current.new_child())
        build.nodes.append(node)
        for value in filter(self._objects.__contains__, written):
            current[self._objects[value]] = build.cast(copies[value], _by_value(self._objects[value].type))
        self._define(build, node.results, current)

    def _control(self, node: Node, build: Builder, current: ChainMap[Value, Value]) -> None:
        written = (v for block in node.blocks for inner in block.walk() for v in mutated_operands(inner))
        changed = list(dict.fromkeys(o for v in written if (o := self._objects.get(v)) and o in current))
        if node.op in IFS:
            self._if(node, build, current, changed)
        else:
            self._loop(LoopView(node), build, current, changed)

    def _crossing(
        self, build: Builder, value: Value, border: Value, current: ChainMap[Value, Value]
    ) -> Value:
        if border not in self._objects:
            return self._use(build, value, current)
        return build.cast(current[self._objects[value]], _by_value(border.type))

    def _arrive(self, value: Value, current: ChainMap[Value, Value]) -> Value:
        """The value that takes the place of a result or a block argument."""
        if value not in self._objects:
            return value
        new = Value(_by_value(value.type))
        if self._objects[value] is value or self._objects[value] not in current:
            current[self._objects[value]] = new
        return new

    def _if(self, node: Node, build: Builder, current: ChainMap[Value, Value], changed: list[Value]) -> None:
        for block in node.blocks:
            self.block(block, inner := current.new_child(), args_are_values=True)
            inside = build.within(block.nodes)
            block.outputs = [self._crossing(inside, v, r, inner) for v, r in zip(block.outputs, node.results)]
            block.outputs += [inner[target] for target in changed]
        results, node.results = node.results, []
        for result in results:
            node.add_result(self._arrive(result, current))
        for target in changed:
            current[target] = node.add_result(Value(current[target].type))
        build.nodes.append(node)

    def _loop(
        self, loop: LoopView, build: Builder, current: ChainMap[Value, Value], changed: list[Value]
    ) -> None:
        old_args, inner = loop.carried_args, current.new_child()
        initial = [self._crossing(build, v, arg, current) for v, arg in zip(loop.initial, old_args)]
        initial += [current[target] for target in changed]
        args = [self._arrive(arg, inner) for arg in old_args]
        inner.update((target, Value(current[target].type)) for target in changed)
        args += [inner[target] for target in changed]
        self.block(loop.body, inner, args_are_values=True)
        inside = build.within(loop.body.nodes)
        yields = [self._crossing(inside, v, arg, inner) for v, arg in zip(loop.carried_yields, old_args)]
        yields += [inner[target] for target in changed]
        results = [self._arrive(result, current) for result in loop.carried_results]
        current.update((target, Value(current[target].type)) for target in changed)
        loop.set_carried(initial, args, yields, results + [current[target] for target in changed])
        build.nodes.append(loop.node)
