"""Our translations, as a table for the exporter of `torch.export` programs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir, opset18

from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.frontends.pytorch.internals import internal
from torch_mlir_fixup.frontends.pytorch.translations import division, functions, indexing, masks, sizes
from torch_mlir_fixup.frontends.pytorch.translations.values import ONNX_TYPES, Graph, Untranslatable, Value

_TORCH_TYPES = {number: dtype for dtype, number in ONNX_TYPES.items()}
_NUMBER_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}


def _logcumsumexp(*_: Any) -> Value:
    raise Untranslatable("would underflow before a large element", "use `torch.logaddexp` in a scan")


_TRANSLATIONS: dict[str, Callable[..., Value]] = {
    "any.default": masks.any_of,
    "any.dim": masks.any_of,
    "any.dims": masks.any_of,
    "atan2.default": functions.atan2,
    "diagonal.default": indexing.diagonal,
    "diagonal_copy.default": indexing.diagonal,
    "div.Scalar_mode": division.divide,
    "div.Tensor_mode": division.divide,
    "expm1.default": functions.expm1,
    "floor_divide.default": division.floor_divide,
    "floor_divide.Scalar": division.floor_divide,
    "heaviside.default": functions.heaviside,
    "log1p.default": functions.log1p,
    "log_sigmoid.default": functions.log_sigmoid,
    "logaddexp.default": functions.logaddexp,
    "logaddexp2.default": functions.logaddexp2,
    "logcumsumexp.default": _logcumsumexp,
    "logit.default": functions.logit,
    "remainder.Scalar": division.remainder,
    "remainder.Scalar_Tensor": division.remainder,
    "remainder.Tensor": division.remainder,
    "scaled_dot_product_attention.default": masks.attention,
    "scatter_reduce.two": indexing.scatter_reduce,
    "special_expm1.default": functions.expm1,
    "xlogy.Scalar_Other": functions.xlogy,
    "xlogy.Scalar_Self": functions.xlogy,
    "xlogy.Tensor": functions.xlogy,
}
# For the translations that build on the exporter's own.
_STOCK = {
    "scaled_dot_product_attention.default": "nn:aten_scaled_dot_product_attention",
    "scatter_reduce.two": "core:aten_scatter_reduce",
}


class _ExportGraph(Graph):
    def __init__(self, name: str) -> None:
        self._name = name

    def add_node(self, name: str, handles: list[Any], dtype: Any, attributes: dict[str, Any]) -> Any:
        result = getattr(opset18, name)(*handles, **attributes)
        if dtype:
            result.dtype = ir.DataType(ONNX_TYPES[dtype])
        return result

    def add_constant(self, tensor: Any) -> Any:
        # NumPy has no bfloat16.
        if tensor.dtype == torch.bfloat16:
            wide = self.add_constant(tensor.float())
            return self.add_node("Cast", [wide], tensor.dtype, {"to": ONNX_TYPES[tensor.dtype]})
        return self.add_node("Constant", [], tensor.dtype, {"value": ir.tensor(tensor.numpy())})

    def stock(self, *arguments: Any) -> Value:
        function = internal(f"onnxscript.function_libs.torch_lib.ops.{_STOCK[self._name]}")
        result: Value = self.wrap(function(*map(_unwrap, arguments)))
        return result

    def wrap(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self.wrap(item) for item in argument]
        if type(argument) in _NUMBER_TYPES:
            return self.constant(argument, _NUMBER_TYPES[type(argument)])
        if not isinstance(argument, ir.Value):
            return argument
        rank = None if argument.shape is None else len(argument.shape)
        return Value(self, argument, _TORCH_TYPES.get(argument.dtype), rank)


def _unwrap(argument: Any) -> Any:
    if not isinstance(argument, Value):
        return argument
    return argument.handle if argument.known is None else argument.known


def _in_order(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """All arguments by position, as TorchScript passes them."""
    rest = op._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def _entry(name: str) -> tuple[Any, Callable[..., Any]]:
    op = internal(f"torch:ops.aten.{name}")

    def translate(*args: Any, **kwargs: Any) -> Any:
        graph = _ExportGraph(name)
        try:
            return _TRANSLATIONS[name](*graph.wrap(_in_order(op, args, kwargs))).handle
        except Untranslatable as why:
            short_name = name.partition(".")[0]
            raise Refusal(
                f"PyTorch's exporter cannot be trusted with aten::{short_name}, which {why}"
            ) from None

    return op, translate


def _on_numbers(translation: Callable[..., Value]) -> Callable[..., Any]:
    def translate(*args: Any) -> Any:
        return translation(*_ExportGraph("a Python operator").wrap(args)).handle

    return translate


def table() -> dict[Any, Callable[..., Any]]:
    on_numbers = {op: _on_numbers(translation) for op, translation in sizes.TRANSLATIONS.items()}
    return dict(map(_entry, _TRANSLATIONS)) | on_numbers
