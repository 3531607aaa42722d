"""Which TorchScript tensors and lists may share storage, and which of them change."""

from __future__ import annotations

from collections.abc import Iterable

from torch_mlir_fixup.ir.control import CONTROL_FLOW, border_flows
from torch_mlir_fixup.ir.effects import LIST_MUTATORS, aten_name, has_own_effect, is_in_place
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.groups import Groups
from torch_mlir_fixup.ir.types import ListType, OptionalType, OtherType, TensorType, Type

_VIEW_NAMES = """_reshape_alias _unsafe_view alias as_strided broadcast_to chunk contiguous cpu cuda detach
    diagonal dropout expand expand_as flatten lift_fresh moveaxis movedim narrow numpy_T permute real imag
    reshape reshape_as resolve_conj resolve_neg select slice split split_with_sizes squeeze swapaxes t
    tensor_split to transpose type_as unbind unflatten unfold unsqueeze view view_as view_as_complex
    view_as_real view_of atleast_1d atleast_2d broadcast_tensors meshgrid collapse split_dim einsum"""
_VIEWS = set(_VIEW_NAMES.split())
_RESHAPING_IN_PLACE = {
    "resize_",
    "resize_as_",
    "set_",
    "as_strided_",
    "squeeze_",
    "unsqueeze_",
    "t_",
    "transpose_",
}


def can_change(type: Type) -> bool:
    if isinstance(type, OptionalType):
        return can_change(type.element)
    if isinstance(type, OtherType):
        return "<" in type.text or type.text == "!torch.any"
    return isinstance(type, ListType) or type.mutable


def mutated_operands(node: Node) -> list[Value]:
    """The tensors and lists that the node may write to. An unknown op may write to all of them."""
    if node.op == "torch.overwrite.tensor.contents":
        return [node.operand(1)]
    if is_in_place(node) or node.op in LIST_MUTATORS:
        return [node.operand(0)]
    if not has_own_effect(node) or _is_functional_aten(node):
        return []
    return [value for value in node.operands if value and can_change(value.type)]


def _is_functional_aten(node: Node) -> bool:
    """PyTorch's names tell this also of an op that torch-mlir does not know."""
    name = node.attrs["name"].value if node.op == "torch.operator" else ""
    return name.startswith("aten.") and not name.endswith(("out", ".t")) and bool(node.results)


def find_aliases(body: Block, without: tuple[Node, int] | None = None) -> Groups[Value]:
    """Groups of values that may share storage. A caller may pass one tensor as several arguments.

    `without` is one result of an If or a loop that counts as passed by copy.
    """
    aliases: Groups[Value] = Groups()
    flows: list[Iterable[Value]] = [body.args]
    for node in body.walk():
        if node.is_onnx:
            continue
        if node.op in CONTROL_FLOW:
            flows += [flow for index, flow in enumerate(border_flows(node)) if (node, index) != without]
        else:
            flows.append(_sharing(node))
    for values in flows:
        aliases.unite(value for value in values if can_change(value.type))
    return aliases


def _sharing(node: Node) -> list[Value]:
    operands = [value for value in node.operands if value]
    if node.op.startswith("torch.copy."):
        return []
    if _is_functional_aten(node):
        return [value for value in operands if isinstance(value.type, TensorType)] + node.results
    if not node.op.startswith(("torch.aten.", "torch.prims.")):
        return operands + node.results
    name = aten_name(node)
    if node.op.endswith(".t") and name != "t":
        # A list of numbers shares nothing with one computed from it; a list of tensors shares those.
        holds_storage = any(isinstance(v.type, ListType) and can_change(v.type.element) for v in operands)
        if holds_storage:
            return operands + node.results
        return operands[:1] + node.results if node.op in LIST_MUTATORS else node.results
    if name in _VIEWS or is_in_place(node):
        return (operands if name == "einsum" else operands[:1]) + node.results
    return []


def unstable_values(body: Block) -> set[Value]:
    """Tensors whose shape, and lists whose items, may change after they are defined."""
    changed = [
        value
        for node in body.walk()
        for value in mutated_operands(node)
        if not isinstance(value.type, TensorType) or _may_reshape(node)
    ]
    aliases = find_aliases(body) if changed else None
    return {alias for value in changed if aliases for alias in aliases.of(value)}


def _may_reshape(node: Node) -> bool:
    if node.op == "torch.operator" and node.attrs["name"].value.startswith("aten."):
        return aten_name(node) in _RESHAPING_IN_PLACE or node.attrs["name"].value.endswith("out")
    return aten_name(node) in _RESHAPING_IN_PLACE if is_in_place(node) else True
