"""Which nodes become formulas, and in what form."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from dataclasses import replace

from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Expr
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.fusion import pasting, reducing, views
from torch_mlir_fixup.fusion.broadcasting import broadcast_checks, broadcast_sizes, read_stretched
from torch_mlir_fixup.fusion.elementwise import STORED, scalar_form
from torch_mlir_fixup.fusion.forms import (
    CLAIMED,
    Coordinates,
    Form,
    Names,
    Reader,
    dims_of,
    integers_of,
    whole,
)
from torch_mlir_fixup.fusion.scalars import Scalar
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.limits import MAX_SYMBOLIC_ELEMENTS

# IREE's runtime gives a kernel 64 words. Each integer takes two, and so does the offset of each tensor.
MOST_ARGUMENTS = 30
MOST_ARGUMENTS_OF_A_REGION = 24

_FORMS: dict[str, Callable[[Node, Value], Form | None]] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"), views.reshape),
    **dict.fromkeys(reducing.KINDS, reducing.reduction),
    "Concat": pasting.concat,
    "ConstantOfShape": views.constant_of_shape,
    "CumSum": reducing.running_sum,
    "Gather": views.gather,
    "GatherElements": views.gather_elements,
    "GatherND": views.gather_tuples,
    "Pad": pasting.pad,
    "Range": views.range_,
    "Slice": views.slice_,
    "Split": views.split,
    "Transpose": views.transpose,
    "Trilu": views.triangle,
}
_GENERATORS = ("onnx.ConstantOfShape", "onnx.Range", "onnx.Expand")
# Whether the host knows their sizes shows only in the stage itself.
_NEVER_CLAIMED = ("onnx.Slice", "onnx.Split", "onnx.Range", "onnx.ConstantOfShape")


def claim(node: Node, opset: int, constants: Container[Value]) -> bool:
    """Marks the node if the stage `fuse` is sure to take it."""
    if CLAIMED in node.attrs:
        return True
    if node.kind in _NEVER_CLAIMED or len(node.results) != 1:
        return False
    if not (forms := forms_of(node, opset, constants, Names())):
        return False
    [form] = forms
    if form.is_free_in_iree or any(ar.may_be_data(item.dim) for item in form.integers):
        return False
    if form.sizes != dims_of(node.results[0]):
        return False
    node.attrs[CLAIMED] = True
    return True


def forms_of(node: Node, opset: int, constants: Container[Value], names: Names) -> list[Form] | None:
    """One for each result. None leaves the node to IREE."""
    tensors = [value.tensor for value in (*filter(None, node.operands), *node.results)]
    if not node.is_onnx or node.domain or node.blocks:
        return None
    if any(tensor.shape is None or tensor.dtype not in STORED for tensor in tensors):
        return None
    is_claimed = CLAIMED in node.attrs
    # IREE computes what follows from weights once, when the module loads.
    is_constant = not is_claimed and all(value in constants for value in node.reads())
    if is_constant and node.kind not in _GENERATORS:
        return None
    forms = [_form_of(node, result, opset, names) for result in node.results]
    found = [replace(form, is_free_in_iree=True) if is_constant else form for form in forms if form]
    if len(found) < len(forms) or not (is_claimed or _is_worth_a_kernel(node, found[0])):
        return None
    return found


def _is_worth_a_kernel(node: Node, form: Form) -> bool:
    values = [*node.reads(), *node.results]
    if len(arguments_of(node, form)) > MOST_ARGUMENTS_OF_A_REGION:
        return False
    if any(0 in dims_of(result) for result in node.results):
        return False
    # The host computes sizes, and reads a single index with no kernel.
    return not all(map(_is_like_sizes, node.results if form.kind == "view" else values))


def arguments_of(node: Node, form: Form) -> set[object]:
    """At most these tensors and integers are passed to its kernel. A check stands for a stretched axis."""
    values = [*node.reads(), *node.results]
    dims = [*form.needs, *(dim for part in form.parts for dim in (*part.corner, *part.sizes))]
    dims += [dim for value in values for dim in dims_of(value)]
    tensors = [
        value
        for value in values
        if not (value.tensor.constant is not None and value.tensor.constant.size == 1)
    ]
    return {*tensors, *form.checks, *(dim for dim in dims if isinstance(dim, Expr))}


def _is_like_sizes(value: Value) -> bool:
    shape = value.tensor.static_shape
    is_short = shape is not None and math.prod(shape) <= MAX_SYMBOLIC_ELEMENTS
    return is_short and value.tensor.dtype in INTEGER_RANGES


def _form_of(node: Node, result: Value, opset: int, names: Names) -> Form | None:
    if make := _FORMS.get(node.op.removeprefix("onnx.")):
        return make(node, result)
    if node.kind == "onnx.Expand":
        return _expand(node, result, names)
    if not (compute := scalar_form(node, opset)):
        return None
    operands = list(node.reads())
    shapes = list(map(dims_of, operands))
    sizes = broadcast_sizes(result, shapes, names)

    def element(reader: Reader, at: Coordinates) -> Scalar:
        return compute(*(read_stretched(reader, value, at, sizes) for value in operands))

    return Form("formula", sizes, whole(sizes, element), broadcast_checks(shapes, sizes, names))


def _expand(node: Node, result: Value, names: Names) -> Form | None:
    source, given = node.operand(0), integers_of(node.operand(1))
    if given is None:
        return None
    shapes = [dims_of(source), tuple(item.dim for item in given)]
    sizes = broadcast_sizes(result, shapes, names)
    parts = whole(sizes, lambda reader, at: read_stretched(reader, source, at, sizes))
    return Form("view", sizes, parts, broadcast_checks(shapes, sizes, names), integers=given)
