"""The scalar form of each elementwise op, with onnxruntime's NaNs. Each step rounds by itself."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from torch_mlir_fixup.facts.dtypes import FROM_ONNX, INTEGER_RANGES
from torch_mlir_fixup.fusion.scalars import Scalar, clamped, where
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.schemas import signature_of

FLOAT32 = frozenset({"f32"})
FLOATS = FLOAT32 | {"f64"}
BITS = frozenset(filter(None, INTEGER_RANGES))
INTEGERS = BITS - {"i1"}
NUMBERS = FLOATS | INTEGERS
# Nothing computes in float16. It is only moved, and cast from and to float32.
STORED = NUMBERS | {"i1", "f16"}


class Row(NamedTuple):
    """`function` takes the operands, and the attributes by name. `dtypes` are those of the last operand."""

    dtypes: frozenset[str]
    function: Callable[..., Scalar]


def _calls(function: str) -> Callable[[Scalar], Scalar]:
    return lambda x: x.apply(function)


def _gelu(x: Scalar, approximate: str) -> Scalar:
    if approximate == "tanh":
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)).apply("tanh"))
    return 0.5 * x * (1 + (x * math.sqrt(0.5)).apply("erf"))


def _softplus(x: Scalar) -> Scalar:
    return where(x > 0, x, 0) + (-abs(x)).apply("exp").apply("log1p")


def _elu(x: Scalar, alpha: float) -> Scalar:
    return where(x < 0, alpha * (x.apply("exp") - 1), x)


def _is_infinite(x: Scalar, detect_negative: int, detect_positive: int) -> Scalar:
    # Nothing equals a NaN.
    return x.equals(-math.inf if detect_negative else math.nan) | x.equals(
        math.inf if detect_positive else math.nan
    )


def _remainder(a: Scalar, b: Scalar, fmod: int) -> Scalar:
    rest = a % b
    return rest if fmod else where(rest.differs(0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


# A Max, a Min or a Sign that must keep a NaN of its first operand is inside a Where by now.
ROWS = {
    "Abs": Row(NUMBERS, abs),
    "Acos": Row(FLOAT32, _calls("acos")),
    "Add": Row(NUMBERS, operator.add),
    "And": Row(BITS, operator.and_),
    "Asin": Row(FLOAT32, _calls("asin")),
    "BitwiseAnd": Row(BITS, operator.and_),
    "BitwiseNot": Row(BITS, operator.invert),
    "BitwiseOr": Row(BITS, operator.or_),
    "BitwiseXor": Row(BITS, operator.xor),
    "Cast": Row(STORED, lambda x, to, **_: x.to(FROM_ONNX[to])),
    "Ceil": Row(FLOAT32, lambda x: -(-x).apply("floor")),
    "Div": Row(NUMBERS, operator.truediv),
    "Elu": Row(FLOAT32, _elu),
    "Equal": Row(NUMBERS | BITS, Scalar.equals),
    "Erf": Row(FLOAT32, _calls("erf")),
    "Exp": Row(FLOAT32, _calls("exp")),
    "Floor": Row(FLOAT32, _calls("floor")),
    "Gelu": Row(FLOAT32, _gelu),
    "Greater": Row(NUMBERS, operator.gt),
    "GreaterOrEqual": Row(NUMBERS, operator.ge),
    "HardSigmoid": Row(FLOATS, lambda x, alpha, beta: clamped(x * alpha + beta, 0, 1)),
    "HardSwish": Row(FLOATS, lambda x: x * clamped(x * (1 / 6) + 0.5, 0, 1)),
    "IsInf": Row(FLOATS, _is_infinite),
    "IsNaN": Row(FLOATS, lambda x: x.differs(x)),
    "LeakyRelu": Row(FLOATS, lambda x, alpha: where(x < 0, x * alpha, x)),
    "Less": Row(NUMBERS, operator.lt),
    "LessOrEqual": Row(NUMBERS, operator.le),
    "Log": Row(FLOAT32, _calls("log")),
    "Max": Row(NUMBERS, lambda a, b: where(a > b, a, b)),
    "Mean": Row(FLOATS, lambda a, b: (a + b) * 0.5),
    "Min": Row(NUMBERS, lambda a, b: where(a < b, a, b)),
    "Mish": Row(FLOAT32, lambda x: x * _softplus(x).apply("tanh")),
    "Mod": Row(INTEGERS, _remainder),
    "Mul": Row(NUMBERS, operator.mul),
    "Neg": Row(NUMBERS, operator.neg),
    "Not": Row(BITS, operator.invert),
    "Or": Row(BITS, operator.or_),
    "Pow": Row(FLOAT32, lambda x, exponent: x * x if exponent.number == 2 else x * x * x),
    "PRelu": Row(NUMBERS, lambda x, slope: where(x < 0, x * slope, x)),
    "Relu": Row(NUMBERS, lambda x: where(x < 0, 0, x)),
    "Round": Row(FLOAT32, _calls("round")),
    "Selu": Row(FLOAT32, lambda x, alpha, gamma: gamma * _elu(x, alpha)),
    "Sigmoid": Row(FLOAT32, _calls("sigmoid")),
    "Sign": Row(NUMBERS, lambda x: (x > 0).to(x.dtype) - (x < 0).to(x.dtype)),
    "Softplus": Row(FLOAT32, _softplus),
    "Sqrt": Row(FLOATS, _calls("sqrt")),
    "Sub": Row(NUMBERS, operator.sub),
    "Sum": Row(FLOATS, operator.add),
    "Tanh": Row(FLOAT32, _calls("tanh")),
    "ThresholdedRelu": Row(FLOATS, lambda x, alpha: where(x > alpha, x, 0)),
    "Where": Row(STORED, where),
    "Xor": Row(BITS, operator.xor),
}
_OF_TWO = ("onnx.Max", "onnx.Mean", "onnx.Min", "onnx.Sum")


def scalar_form(node: Node, opset: int) -> Callable[..., Scalar] | None:
    """It takes the operands. None if the table does not have this form of the op."""
    row = ROWS.get(node.kind.removeprefix("onnx."))
    signature = row and signature_of(node.op.removeprefix("onnx."), opset)
    if not row or not signature or not node.operands or None in node.operands:
        return None
    last = node.operand(-1).tensor
    if last.dtype not in row.dtypes or (node.kind in _OF_TWO and len(node.operands) != 2):
        return None
    dtypes = {last.dtype, node.results[0].tensor.dtype}
    if node.kind == "onnx.Cast" and "f16" in dtypes and dtypes != {"f16", "f32"}:
        return None
    exponent = last.constant.ravel().tolist() if last.constant is not None else None
    if node.kind == "onnx.Pow" and (dtypes != FLOAT32 or exponent not in ([2], [3])):
        return None
    attrs: dict[str, Any] = {**signature.defaults, **{k: v for k, v in node.attrs.items() if k[0] != "."}}
    return lambda *operands: row.function(*operands, **attrs)
