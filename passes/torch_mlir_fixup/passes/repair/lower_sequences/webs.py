"""Groups the sequences and optionals that flow into each other, and picks one layout for each group."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from torch_mlir_fixup.facts.joins import common_pattern
from torch_mlir_fixup.facts.values import Fact, Maybe, Sequence, Tensor
from torch_mlir_fixup.ir.control import border_flows
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.groups import Groups

CONTAINER_OPS = (
    *(f"onnx.Sequence{name}" for name in ("Empty", "Construct", "Insert", "Erase", "At", "Length")),
    *(f"onnx.Optional{name}" for name in ("", "HasElement", "GetElement")),
    "onnx.SplitToSequence",
    "onnx.ConcatFromSequence",
)


@dataclass(frozen=True)
class Layout:
    """The tensors of a packed sequence: their static sizes, and the axis that is stored outermost."""

    dtype: str
    shape: tuple[int | None, ...]
    axis: int


def is_container(value: Value | None) -> bool:
    return bool(value and isinstance(value.fact, Sequence | Maybe))


def sequence_fact(fact: Fact | None) -> Sequence | None:
    if isinstance(fact, Maybe):
        return sequence_fact(fact.content)
    return fact if isinstance(fact, Sequence) else None


def find_layouts(body: Block) -> dict[Value, Layout | None]:
    """Every container that can become tensors. The layout is None where no packing is needed."""
    webs: Groups[Value] = Groups()
    pinned = {*body.args, *body.outputs}
    users: dict[Value, list[Node]] = {}
    for node in body.walk():
        for values in _flows(node):
            webs.unite(filter(is_container, values))
        if node.kind in CONTAINER_OPS:
            for value in filter(is_container, [*node.operands, *node.results]):
                users.setdefault(value, []).append(node)  # type: ignore[arg-type]
        elif node.kind not in ("onnx.If", "onnx.Loop", "onnx.Identity"):
            pinned.update(
                filter(None, node.operands), node.results, *(b.args + b.outputs for b in node.blocks)
            )
    layouts: dict[Value, Layout | None] = {}
    for web in webs.all():
        nodes = [node for value in web for node in users.get(value, ())]
        layout = _layout(web, nodes)
        if pinned.isdisjoint(web) and (layout or not _needs_packing(web, nodes)):
            layouts.update(dict.fromkeys(web, layout))
    return layouts


def _flows(node: Node) -> Iterable[Iterable[Value]]:
    if node.kind in ("onnx.If", "onnx.Loop"):
        return border_flows(node)
    return [[*filter(None, node.operands), *node.results]] if node.is_onnx else []


def _needs_packing(web: list[Value], nodes: list[Node]) -> bool:
    positions = [
        node.optional_operand(2 if node.op == "onnx.SequenceInsert" else 1)
        for node in nodes
        if node.op.startswith(("onnx.SequenceI", "onnx.SequenceA", "onnx.SequenceEr"))
    ]
    sequences = [fact for value in web if (fact := sequence_fact(value.fact))]
    optionals = [value.fact for value in web if isinstance(value.fact, Maybe)]
    if any(fact.present != 0 and not isinstance(fact.content, Tensor | Sequence) for fact in optionals):
        return True
    if any(sequence.items is None for sequence in sequences):
        return True
    return any(position and position.tensor.constant is None for position in positions)


def _layout(web: list[Value], nodes: list[Node]) -> Layout | None:
    patterns = [fact.pattern for value in web if (fact := sequence_fact(value.fact))]
    pattern = reduce(common_pattern, patterns, None)
    if pattern is None or pattern.dtype is None or pattern.shape is None:
        return None
    rank = len(pattern.shape)
    # Ragged tensors can only be joined or cut along the axis that is stored outermost.
    ragged = set()
    for node in nodes if rank else ():
        joins = node.op == "onnx.ConcatFromSequence" and not node.attrs.get("new_axis")
        cuts = node.op == "onnx.SplitToSequence" and node.optional_operand(1)
        if joins or cuts:
            ragged.add(node.attrs.get("axis", 0) % rank)
    if len(ragged) > 1:
        ragged = {axis for axis in ragged if pattern.shape[axis] is None or _is_cut_along(nodes, axis, rank)}
    if len(ragged) > 1:
        return None
    static = tuple(size if isinstance(size, int) else None for size in pattern.shape)
    return Layout(pattern.dtype, static, min(ragged, default=0))


def _is_cut_along(nodes: list[Node], axis: int, rank: int) -> bool:
    return any(
        node.op == "onnx.SplitToSequence" and node.attrs.get("axis", 0) % rank == axis for node in nodes
    )
