"""Python's arithmetic on the sizes of a `torch.export` program.

The exporter holds a Python float in float32, where `90 * 0.7` is 63 and not just below it. So each such float
gets a twin in double, which the ops that round it read. A twin that nothing reads is dead code.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from onnx import TensorProto

from torch_mlir_fixup.frontends.pytorch.translations import division
from torch_mlir_fixup.frontends.pytorch.translations.values import Value

_TWIN = "torch_mlir_fixup.in_double"


def _in_double(number: Value) -> Value:
    twin: Value | None = number.handle.meta.get(_TWIN)
    return twin or number.to(torch.float64)


def _with_twin(exact: Value) -> Value:
    narrow = exact.op("Cast", dtype=torch.float32, to=TensorProto.FLOAT)
    narrow.handle.meta[_TWIN] = exact
    return narrow


def _arithmetic(function: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def translate(a: Value, b: Value) -> Value:
        if a.dtype == b.dtype == torch.int64 and function is not operator.truediv:
            return function(a, b)
        return _with_twin(function(_in_double(a), _in_double(b)))

    return translate


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda number: _in_double(number).op(name).to(torch.int64)


TRANSLATIONS: dict[Any, Callable[..., Value]] = {
    operator.add: _arithmetic(operator.add),
    operator.sub: _arithmetic(operator.sub),
    operator.mul: _arithmetic(operator.mul),
    operator.truediv: _arithmetic(operator.truediv),
    operator.floordiv: _arithmetic(division.floor_divide_numbers),
    torch.sym_float: lambda number: _with_twin(_in_double(number)),
    math.trunc: _rounding("Identity"),
    math.floor: _rounding("Floor"),
    math.ceil: _rounding("Ceil"),
}
