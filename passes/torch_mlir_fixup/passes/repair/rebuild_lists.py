"""Turns each write to a TorchScript list in straight code into a new list.

    %l = [%a]; append(%l, %b); stack(%l)   =>   stack([%a, %b])

torch-mlir reads a list of tensors where it was made, and ignores later writes. The new list holds the very
same tensors, so an item that is changed in place after its append still shows the change.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.aliases import can_change, mutated_operands
from torch_mlir_fixup.ir.control import literal_of
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.effects import LIST_MUTATORS
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.passes.framework.unit import Unit

_CONSTRUCT = "torch.prim.ListConstruct"
_APPEND, _EXTEND = "torch.aten.append.t", "torch.aten.add_.t"
_SET, _INSERT = "torch.aten._set_item.t", "torch.aten.insert.t"


def run(unit: Unit) -> bool:
    if not unit.function.contains(_APPEND, _EXTEND, _SET, _INSERT):
        return False
    body = unit.function.body
    changed = False
    for block in [body, *(block for node in body.walk() for block in node.blocks)]:
        changed |= _rebuild(block, unit.function.opset)
    return changed


def _rebuild(block: Block, opset: int) -> bool:
    # The present items of each list of this block that nothing else can reach.
    known: dict[Value, list[Value]] = {}
    # The newest list for each name of an older one.
    newest: dict[Value, Value] = {}
    nodes, block.nodes = block.nodes, []
    for node in nodes:
        substitute(Block(nodes=[node]), newest)
        items = _items_after(node, known) if node.op in LIST_MUTATORS else None
        if items is None:
            block.nodes.append(node)
            for value in _reachable_after(node):
                known.pop(value, None)
            if node.op == _CONSTRUCT:
                known[node.results[0]] = list(node.reads())
            continue
        old = node.operand(0)
        new = Builder(block.nodes, node, opset).torch("prim.ListConstruct", old.type, *items)
        del known[old]
        for item in items:
            known.pop(item, None)
        known[new] = items
        older_names = [name for name, value in newest.items() if value is old]
        newest.update(dict.fromkeys([*older_names, old, *node.results], new))
    block.outputs = [newest.get(value, value) for value in block.outputs]
    return bool(newest)


def _items_after(write: Node, known: dict[Value, list[Value]]) -> list[Value] | None:
    if write.operand(0) not in known:
        return None
    items = list(known[write.operand(0)])
    if write.op == _APPEND:
        return [*items, write.operand(1)]
    if write.op == _EXTEND and write.operand(1) in known:
        return items + known[write.operand(1)]
    position = literal_of(write.optional_operand(1))
    if write.op == _INSERT and isinstance(position, int):
        items.insert(position, write.operand(2))
        return items
    if write.op == _SET and isinstance(position, int) and -len(items) <= position < len(items):
        items[position] = write.operand(2)
        return items
    return None


def _reachable_after(node: Node) -> list[Value]:
    """The lists that the node writes to, or gives another name."""
    found = mutated_operands(node)
    if node.op in LIST_MUTATORS or node.blocks or any(map(_may_hold_a_list, node.results)):
        found += filter(None, node.operands)
    for block in node.blocks:
        found += block.outputs
        found += [value for inner in block.nodes for value in _reachable_after(inner)]
    return found


def _may_hold_a_list(value: Value) -> bool:
    return can_change(value.type) and not isinstance(value.type, TensorType)
