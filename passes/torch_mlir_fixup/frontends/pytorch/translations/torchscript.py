"""Puts our translations in the place of the TorchScript exporter's."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.internals import expect, internal
from torch_mlir_fixup.frontends.pytorch.script_graphs import place_of
from torch_mlir_fixup.frontends.pytorch.translations import division, functions, indexing, masks
from torch_mlir_fixup.frontends.pytorch.translations.values import Graph, Untranslatable, Value

OPSET = 17
_EXPORTER = "torch.onnx._internal.torchscript_exporter"
# A larger constant is a weight, and no option of an op.
_LONGEST_KNOWN = 16


def _divide(a: Value, b: Value, rounding_mode: str | None = None) -> Value:
    return division.divide(a, b, rounding_mode) if rounding_mode else a.graph.stock(a, b)


def _set_item(items: Value | list[Value], position: Value, item: Value) -> Value:
    if isinstance(items, list):
        items = items[0].op("SequenceConstruct", *items[1:])
    return indexing.set_item(items, position, item)


_TRANSLATIONS: dict[str, Callable[..., Value]] = {
    "aten::__rshift_": division.shift_right,
    "aten::_set_item": _set_item,
    "aten::addmm": functions.add_product,
    "aten::all": masks.all_of,
    "aten::any": masks.any_of,
    "aten::atan2": functions.atan2,
    "aten::baddbmm": functions.add_product,
    "aten::binary_cross_entropy_with_logits": functions.binary_cross_entropy_with_logits,
    "aten::bitwise_right_shift": division.shift_right,
    "aten::bucketize": functions.bucketize,
    "aten::chunk": indexing.chunk,
    "aten::cosine_similarity": functions.cosine_similarity,
    "aten::diagonal": indexing.diagonal,
    "aten::div": _divide,
    "aten::floor_divide": division.floor_divide,
    "aten::floordiv": division.floor_divide_numbers,
    "aten::hardshrink": functions.hardshrink,
    "aten::index": indexing.index,
    "aten::index_add": indexing.index_add,
    "aten::index_put": indexing.index_put,
    "aten::kl_div": functions.kl_div,
    "aten::linspace": functions.linspace,
    "aten::log1p": functions.log1p,
    "aten::log_sigmoid": functions.log_sigmoid,
    "aten::logit": functions.logit,
    "aten::narrow": indexing.narrow,
    "aten::remainder": division.remainder,
    "aten::roll": indexing.roll,
    "aten::scaled_dot_product_attention": masks.attention,
    "aten::softplus": functions.softplus,
    "aten::softshrink": functions.softshrink,
}


class _ScriptGraph(Graph):
    def __init__(self, context: Any, stock: Callable[..., Any]) -> None:
        self._context, self._stock = context, stock

    def add_node(self, name: str, handles: list[Any], dtype: Any, attributes: dict[str, Any]) -> Any:
        typed = {
            f"{key}_{'s' if isinstance(value, str) else 'i'}": value for key, value in attributes.items()
        }
        return self._context.op(name, *handles, **typed)

    def add_constant(self, tensor: Any) -> Any:
        return self._context.op("Constant", value_t=tensor)

    def stock(self, *arguments: Any) -> Value:
        result: Value = self.wrap(self._stock(self._context, *map(self._unwrap, arguments)))
        return result

    def wrap(self, handle: Any) -> Any:
        node, type = handle.node(), handle.type()
        if node.mustBeNone():
            return None
        if node.kind() == "prim::ListConstruct":
            return [self.wrap(item) for item in node.inputs()]
        if node.kind() == "onnx::Constant":
            if node.kindOf("value") == "s":
                return node.s("value")
            tensor = node.t("value")
            known = tensor.tolist() if tensor.numel() <= _LONGEST_KNOWN else None
            return Value(self, handle, tensor.dtype, tensor.dim(), known)
        if type.kind() != "TensorType":
            return Value(self, handle, None)
        return Value(self, handle, type.dtype(), type.dim())

    def _unwrap(self, argument: Any) -> Any:
        if isinstance(argument, Value):
            return argument.handle
        if isinstance(argument, list):
            return self._context.op("prim::ListConstruct", *map(self._unwrap, argument))
        if argument is None:
            return self._context.op("prim::Constant").setType(torch.NoneType.get())
        return self.add_constant(torch.tensor(argument))


def _symbolic(name: str, stock: Callable[..., Any]) -> Callable[..., Any]:
    def translate(context: Any, *handles: Any) -> Any:
        graph = _ScriptGraph(context, stock)
        try:
            return _TRANSLATIONS[name](*map(graph.wrap, handles)).handle
        except Untranslatable as why:
            place = place_of(context.original_node)
            raise Refusal(f"PyTorch's exporter cannot be trusted with {name} {place}, which {why}") from None

    return translate


def _copy(context: Any, target: Any, source: Any, *_: Any) -> Any:
    return context.op("Expand", context.op("CastLike", source, target), context.op("Shape", target))


@cache
def register() -> None:
    # The exporter imports its newer translations only when it runs.
    for opset in range(9, OPSET + 1):
        internal(f"{_EXPORTER}.symbolic_opset{opset}")
    registry = internal(f"{_EXPORTER}.registration:registry")
    # This is what the exporter makes of `y.copy_(x)`, and then has no translation for.
    torch.onnx.register_custom_op_symbolic("aten::copy", _copy, OPSET)
    for name in _TRANSLATIONS:
        group = registry.get_function_group(name)
        expect(group and group.get(OPSET), f"exports {name} under that name")
        symbolic = _symbolic(name, group.get(OPSET))
        torch.onnx.register_custom_op_symbolic(name, symbolic, OPSET)
        expect(group.get(OPSET) is symbolic, f"takes our translation of {name}")
