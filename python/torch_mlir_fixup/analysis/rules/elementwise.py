"""Constants, casts, elementwise ops and reductions, with symbolic contents where they are integers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.schema import with_evaluated_contents
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, bounds, unknown
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, INTEGER_RANGES, TO_NUMPY
from torch_mlir_fixup.facts.values import (
    Array,
    Fact,
    Shape,
    Tensor,
    as_objects,
    constant,
    describe,
    of_integers,
    unknown_sizes,
)
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.limits import MAX_FOLDED_ELEMENTS


def _truncating_div(a: Dim, b: Dim) -> Dim | None:
    if isinstance(a, int) and isinstance(b, int):
        sign = 1 if (a < 0) == (b < 0) else -1
        return sign * (abs(a) // abs(b)) if b else None
    above, below = ar.floor_div(ar.maximum(a, 0), b), ar.floor_div(ar.maximum(-a, 0), b)
    if above is None or below is None or (bounds(a)[0] < 0 and ar.may_be_data(a)):
        return None
    return above - below


def _mod(a: Dim, b: Dim) -> Dim | None:
    if isinstance(a, int) and isinstance(b, int):
        return a % b if b else None
    return ar.mod(a, b)


def _fmod(a: Dim, b: Dim) -> Dim | None:
    quotient = _truncating_div(a, b)
    return None if quotient is None else a - quotient * b


def _nary(binary: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *items: reduce(binary, items)


# op: (on integers and booleans, on float constants)
_ELEMENTWISE: dict[str, tuple[Callable[..., Dim | None] | None, Callable[..., Any] | None]] = {
    "Add": (operator.add, np.add),
    "Sub": (operator.sub, np.subtract),
    "Mul": (operator.mul, np.multiply),
    "Div": (_truncating_div, np.divide),
    "Mod": (_mod, None),
    "Pow": (None, None),
    "Sum": (_nary(operator.add), _nary(np.add)),
    "Min": (_nary(ar.minimum), _nary(np.minimum)),
    "Max": (_nary(ar.maximum), _nary(np.maximum)),
    "Equal": (ar.equal, np.equal),
    "Less": (ar.less, np.less),
    "Greater": (lambda a, b: ar.less(b, a), np.greater),
    "LessOrEqual": (lambda a, b: ar.at_least(b, a), np.less_equal),
    "GreaterOrEqual": (ar.at_least, np.greater_equal),
    "And": (ar.both, None),
    "Or": (ar.either, None),
    "Xor": (lambda a, b: 1 - ar.equal(a, b), None),
    "Not": (lambda a: 1 - a, None),
    "Where": (ar.select, np.where),
    "Neg": (operator.neg, np.negative),
    "Abs": (lambda a: ar.maximum(a, -a), np.abs),
    "Relu": (lambda a: ar.maximum(a, 0), lambda a: np.maximum(a, 0)),
    "Sign": (None, np.sign),
    "Floor": (None, np.floor),
    "Ceil": (None, np.ceil),
    "Round": (None, np.rint),
    "Sqrt": (None, np.sqrt),
    "Reciprocal": (None, np.reciprocal),
    "Exp": (None, np.exp),
    "Log": (None, np.log),
    "Tanh": (None, np.tanh),
    "Sin": (None, np.sin),
    "Cos": (None, np.cos),
    "Sigmoid": (None, None),
    "Erf": (None, None),
}
_COMPARISONS = {"Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}
_ARITY = {
    "Where": 3,
    **dict.fromkeys([*_COMPARISONS, "Add", "Sub", "Mul", "Div", "Mod", "Pow", "And", "Or", "Xor"], 2),
}


@rule("Constant")
@rule("vtensor.literal", prefix="torch.")
def _constant(call: Call) -> Fact | None:
    attrs = call.node.attrs
    value = attrs.get("value")
    for name, dtype in (("int", np.int64), ("ints", np.int64), ("float", np.float32), ("floats", np.float32)):
        if f"value_{name}" in attrs:
            value = Constant.of_array(np.array(attrs[f"value_{name}"], dtype))
    return Tensor(value.dtype, value.shape, value.small_array()) if isinstance(value, Constant) else None


@rule("Identity")
def _identity(call: Call) -> Fact | None:
    return call.facts[0] if call.given(0) else None


def broadcast(call: Call, a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    padding = len(b) - len(a)
    result: list[Dim] = []
    for x, y in zip((1,) * padding + a, (1,) * -padding + b):
        if x == y or y == 1:
            result.append(x)
        elif x == 1:
            result.append(y)
        elif isinstance(x, int) and isinstance(y, int):
            raise call.invalid(f"cannot broadcast {describe(Tensor('', a))} with {describe(Tensor('', b))}")
        else:
            # Either may be 1, so two unknown sizes give neither of them.
            static = [size for size in (x, y) if isinstance(size, int)]
            result.append(static[0] if static else ar.stretched(x, y))
    return tuple(result)


@rule(*_ELEMENTWISE)
def _elementwise(call: Call) -> Fact:
    op, operands = call.node.op[5:], call.tensors()
    if len(operands) != _ARITY.get(op, 1) and op not in ("Sum", "Min", "Max"):
        raise call.invalid(f"has {len(operands)} operands")
    source = operands[0 if op == "Pow" else -1].dtype or operands[-2:][0].dtype
    dtype = "i1" if op in _COMPARISONS else source
    shape: Shape = ()
    for operand in operands:
        if operand.shape is None:
            return Tensor(dtype, None)
        shape = broadcast(call, operand.shape, shape)
    result = Tensor(dtype, shape)
    if not dtype or any(operand.data is None for operand in operands):
        return result
    sizes = result.static_shape or ()
    if math.prod(sizes) > MAX_FOLDED_ELEMENTS:
        return result
    on_integers, on_floats = _ELEMENTWISE[op]
    if on_integers and all(operand.dtype in INTEGER_RANGES for operand in operands):
        function = _fmod if call.node.attrs.get("fmod") else on_integers
        columns = [_spread(operand, sizes) for operand in operands]
        return of_integers(dtype, sizes, [function(*items) for items in zip(*columns)])
    if on_floats and source in ("f32", "f64") and all(map(_is_finite_constant, operands)):
        with np.errstate(all="ignore"):
            data = np.asarray(on_floats(*(operand.data for operand in operands)), TO_NUMPY[dtype])
        return constant(dtype, data)
    return result


def is_never_empty(tensor: Tensor) -> bool:
    return tensor.shape is not None and all(bounds(dim)[0] > 0 for dim in tensor.shape)


def _is_finite_constant(operand: Tensor) -> bool:
    """Runtimes differ on what NaN and the infinities do."""
    return operand.constant is not None and bool(np.isfinite(operand.constant).all())


def _spread(operand: Tensor, sizes: tuple[int, ...]) -> list[Dim]:
    if operand.shape == sizes:
        return operand.integers or []
    return list(np.broadcast_to(as_objects(operand), sizes).flat)


@rule("Cast", "CastLike")
def _cast(call: Call) -> Fact:
    source = call.tensor(0)
    dtype = call.tensor(1).dtype if call.node.op == "onnx.CastLike" else FROM_ONNX.get(call.int_attr("to", 0))
    if dtype == source.dtype:
        return source
    if source.data is None or dtype not in TO_NUMPY:
        return Tensor(dtype, source.shape)
    if (items := source.integers) is not None and dtype in INTEGER_RANGES:
        if dtype == "si32" and all(map(_is_one_size, items)):
            return of_integers(dtype, source.data.shape, items, are_sizes=True)
        if dtype == "i1":
            items = [1 - ar.equal(item, 0) for item in items]
        return of_integers(dtype, source.data.shape, items)
    if source.constant is not None and _cast_is_defined(source.constant, dtype):
        with np.errstate(all="ignore"):
            return constant(dtype, source.constant.astype(TO_NUMPY[dtype]))
    return Tensor(dtype, source.shape)


def _is_one_size(item: Dim) -> bool:
    """A size of an input, which TensorFlow's exports cast to 32 bits. It is taken to fit."""
    if isinstance(item, int):
        return 0 <= item < 2**31
    return bool(item.symbol and item.symbol.origin and item.symbol.origin.axis is not None)


def _cast_is_defined(data: Array, dtype: str) -> bool:
    if dtype == "i1" or dtype not in INTEGER_RANGES:
        return True
    low, high = INTEGER_RANGES[dtype]
    return all(low <= item <= high for item in data.ravel().tolist())


_FOLDS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "onnx.ReduceSum": operator.add,
    "onnx.ReduceProd": operator.mul,
    "onnx.ReduceMin": ar.minimum,
    "onnx.ReduceMax": ar.maximum,
}
_EXTREMES: dict[str, Callable[..., Any]] = {"onnx.ReduceMin": np.min, "onnx.ReduceMax": np.max}
REDUCTIONS = [f"Reduce{name}" for name in ("Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "LogSum")]
REDUCTIONS += ["ReduceLogSumExp", "ReduceSumSquare"]


@rule(*REDUCTIONS)
def _reduce(call: Call) -> Fact | list[Fact]:
    source, keep = call.tensor(0), call.is_one("keepdims", 1)
    given = call.vector(1) if call.given(1) else call.node.attrs.get("axes", ())
    if given is not None and not given and call.is_one("noop_with_empty_axes"):
        return Tensor(source.dtype, source.shape)
    if source.shape is None:
        return Tensor(source.dtype, () if given is not None and not given and not keep else None)
    rank = len(source.shape)
    if given is None or not all(isinstance(axis, int) for axis in given):
        return Tensor(source.dtype, None)
    axes = set(call.axes(given, rank)) if given and rank else set(range(rank))  # type: ignore[arg-type]
    shape = tuple(
        1 if axis in axes else dim for axis, dim in enumerate(source.shape) if keep or axis not in axes
    )
    items, fold = source.integers, _FOLDS.get(call.node.op)
    if source.dtype and fold and items is not None and len(axes) == rank and (items or fold is operator.mul):
        return of_integers(source.dtype, (1,) * len(shape), [reduce(fold, items) if items else 1])
    is_known = source.constant is not None and source.constant.size and _is_finite_constant(source)
    if source.dtype and is_known and call.node.op in _EXTREMES:
        # The reference evaluator takes longer to load than most models take to repair.
        return constant(
            source.dtype,
            np.asarray(_EXTREMES[call.node.op](source.constant, tuple(axes), keepdims=bool(keep))),
        )
    return with_evaluated_contents(call, [Tensor(source.dtype, shape)])


@rule("PRelu")
def _prelu(call: Call) -> Fact:
    """onnxruntime also stretches the data to the slope, which the spec forbids."""
    source, slope = call.tensor(0), call.tensor(1)
    if source.shape is None or slope.shape is None:
        return Tensor(source.dtype, None)
    return Tensor(source.dtype, broadcast(call, source.shape, slope.shape))


@rule("Softmax", "LogSoftmax", "Hardmax")
def _softmax(call: Call) -> Fact:
    source = call.tensor(0)
    # onnxruntime returns an empty tensor without a look at the axis.
    if source.shape is not None and is_never_empty(source):
        call.axis(call.int_attr("axis", -1), len(source.shape))
    return Tensor(source.dtype, source.shape)


@rule("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def _loss(call: Call) -> list[Fact]:
    """onnxruntime gives a loss for each label, even if there are more rows of scores."""
    scores, labels = call.tensor(0), call.tensor(1)
    reduction = call.node.attrs.get("reduction", "mean")
    shape: Shape | None = () if reduction in ("mean", "sum") else None
    if reduction == "none":
        shape = labels.shape
    if reduction == "none" and call.given(2) and call.tensor(2).rank != 1:
        shape = None
    return [Tensor(scores.dtype, shape), Tensor(scores.dtype, scores.shape)]


@rule("NonZero")
def _non_zero(call: Call) -> Fact | list[Fact]:
    rank = call.tensor(0).rank
    if not rank:
        return Tensor("si64", unknown_sizes(2))
    return with_evaluated_contents(call, [Tensor("si64", (rank, unknown()))])
