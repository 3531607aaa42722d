"""What an op of a TorchScript graph reads, writes and shares, mostly by its schema."""

from __future__ import annotations

from functools import cache
from typing import Any

from torch_mlir_fixup.frontends.pytorch.internals import internal
from torch_mlir_fixup.frontends.pytorch.script_graphs import saved_file_of

# These may return an operand or a view of it, although their schemas do not say so.
_UNDECLARED_VIEW_NAMES = """alpha_dropout atleast_1d atleast_2d atleast_3d broadcast_tensors cartesian_prod
    data dequantize dropout einsum feature_alpha_dropout feature_dropout meshgrid sum_to_size to_dense type_as
    unsafe_chunk unsafe_split unsafe_split_with_sizes _unsafe_view"""
_UNDECLARED_VIEWS = set(_UNDECLARED_VIEW_NAMES.split())
_METADATA_NAMES = """device dim dtype empty_like full_like is_floating_point len new_empty new_full new_ones
    new_zeros numel ones_like size zeros_like __is__ __isnot__"""
_METADATA = set(_METADATA_NAMES.split())
# `x[i, a:b] = y` is views of `x`, and then a write. The exporter knows that form, and renames `x`.
INDEXING = ("aten::select", "aten::slice")


def is_tensor(type: Any) -> bool:
    return is_tensor(type.getElementType()) if type.kind() == "OptionalType" else type.kind() == "TensorType"


def holds_tensors(type: Any) -> bool:
    """Any list counts, since it is shared and written like a tensor."""
    if type.kind() in ("TensorType", "ListType", "DictType", "ClassType", "AnyType"):
        return True
    return any(map(holds_tensors, type.containedTypes()))


def _name(node: Any) -> str:
    return str(node.kind().partition("::")[2])


@cache
def _parsed(text: str) -> Any:
    return None if text == "(no schema)" else internal("torch._C:parse_schema")(text)


def reads_elements(node: Any) -> bool:
    return _name(node) not in _METADATA


def written_inputs(node: Any) -> list[Any]:
    schema = _parsed(node.schema())
    pairs = zip(node.inputs(), schema.arguments) if schema else ()
    return [value for value, argument in pairs if argument.alias_info and argument.alias_info.is_write]


def shared_inputs(node: Any) -> list[Any]:
    """The operands whose memory a result may have or hold."""
    schema, operands = _parsed(node.schema()), list(node.inputs())
    if not schema or _name(node) in _UNDECLARED_VIEWS:
        return operands
    # An op on containers, such as the sum of two lists, passes their items on.
    passes_items = any(not is_tensor(result.type()) for result in node.outputs())
    return [
        value
        for value, argument in zip(operands, schema.arguments)
        if argument.alias_info or (passes_items and not is_tensor(value.type()))
    ]


def assigned_tensor(write: Any, target: Any) -> Any:
    """The value whose later reads the exporter makes see this write. With `out=`, there is none."""
    if not write.kind().endswith("_"):
        return None
    while target.node().kind() in INDEXING:
        # The exporter follows only the views that stand in the same source text as the write.
        if saved_file_of(target.node()) != saved_file_of(write):
            return None
        if _indexes_a_sliced_axis(write, target.node()):
            return None
        target = target.node().inputsAt(0)
    return target


def _indexes_a_sliced_axis(write: Any, view: Any) -> bool:
    """`x[1:][mask] = y`, which the exporter takes for `x[1:, mask] = y`."""
    if (write.kind(), view.kind()) != ("aten::index_put_", "aten::slice"):
        return False
    indices, axis = write.inputsAt(1).node(), view.inputsAt(1).toIValue()
    if indices.kind() != "prim::ListConstruct" or axis is None or axis < 0:
        return True
    return axis < indices.inputsSize() and not indices.inputsAt(axis).node().mustBeNone()
