"""TorchScript's scalars, lists and optionals. Its tensor ops are typed in `torch_tensors.py`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from torch_mlir_fixup.analysis.rules.call import Call, Invalid, rule
from torch_mlir_fixup.analysis.rules.containers import is_present, require_position, sequence_operand
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.joins import common_pattern, listed
from torch_mlir_fixup.facts.values import (
    UNKNOWN,
    Fact,
    Maybe,
    Scalar,
    Sequence,
    Tensor,
    is_constant,
    of_integers,
    single_integer,
)
from torch_mlir_fixup.ir.types import SCALAR_KINDS, OptionalType, TensorType

_ATEN, _PRIM = "torch.aten.", "torch.prim."
# On an op on integers whose result must stay unknown. See `build/opaque.py`.
OPAQUE = "fixup.opaque"

_ON_INTEGERS: dict[str, Callable[..., Dim | None]] = {
    "aten.add.int": operator.add,
    "aten.sub.int": operator.sub,
    "aten.mul.int": operator.mul,
    "aten.neg.int": operator.neg,
    "aten.floordiv.int": ar.floor_div,
    "aten.remainder.int": ar.mod,
    "aten.eq.int": ar.equal,
    "aten.eq.bool": ar.equal,
    "aten.ne.int": lambda a, b: 1 - ar.equal(a, b),
    "aten.ne.bool": lambda a, b: 1 - ar.equal(a, b),
    "aten.lt.int": ar.less,
    "aten.gt.int": lambda a, b: ar.less(b, a),
    "aten.le.int": lambda a, b: ar.at_least(b, a),
    "aten.ge.int": ar.at_least,
    "aten.__and__.bool": ar.both,
    "aten.__or__.bool": ar.either,
    "aten.__not__": lambda a: 1 - a,
    "aten.Bool.int": lambda a: 1 - ar.equal(a, 0),
    "aten.Bool.Tensor": lambda a: 1 - ar.equal(a, 0),
    "aten.Int.bool": lambda a: a,
    "aten.Int.Tensor": lambda a: a,
    "aten.IntImplicit": lambda a: a,
    "aten.item": lambda a: a,
    "aten.__derive_index": lambda index, start, step: start + index * step,
    "aten.__range_length": lambda low, high, step: (
        ar.floor_div(ar.maximum((high - low) * (1 if step > 0 else -1), 0) + abs(step) - 1, abs(step))
        if isinstance(step, int)
        else None
    ),
    "prim.min.int": ar.minimum,
    "prim.max.int": ar.maximum,
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{f"aten.{name}.float": getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{
        f"aten.{name}.{kind}": getattr(operator, name)
        for name in ("eq", "ne", "lt", "gt", "le", "ge")
        for kind in ("float", "float_int")
    },
    "aten.div.float": operator.truediv,
    "aten.div.int": operator.truediv,
    "aten.mul.int_float": operator.mul,
    "aten.mul.float_int": operator.mul,
    "aten.add.float_int": operator.add,
    "aten.Float.Scalar": float,
    "aten.Int.float": int,
    "aten.Bool.float": bool,
    "aten.sqrt.int": math.sqrt,
    "aten.ceil.float": math.ceil,
}


def _scalar(call: Call, value: Dim | float | None) -> Fact | None:
    kind = SCALAR_KINDS.get(call.node.results[0].type)
    if kind is None or value is None:
        return None
    if kind == "float":
        return Scalar(kind, float(value) if isinstance(value, int | float) else None)
    if isinstance(value, float) or not ar.fits(value, INTEGER_RANGES["si64"]):
        return None
    return Scalar(kind, int(value) if isinstance(value, bool) else value)


@rule("int", "bool", "float", prefix="torch.constant.")
def _constant(call: Call) -> Fact | None:
    return _scalar(call, call.node.attrs["value"])


@rule(*_ON_INTEGERS, prefix="torch.")
def _integer_op(call: Call) -> Fact | None:
    operands = [single_integer(fact) for fact in call.facts]
    if None in operands or OPAQUE in call.node.attrs:
        return None
    return _scalar(call, _ON_INTEGERS[call.node.op[6:]](*operands))


@rule(*_ON_FLOATS, prefix="torch.")
def _float_op(call: Call) -> Fact | None:
    numbers = [fact.value for fact in call.facts if isinstance(fact, Scalar) and is_constant(fact)]
    if len(numbers) != len(call.facts):
        return None
    try:
        return _scalar(call, _ON_FLOATS[call.node.op[6:]](*numbers))
    except (ArithmeticError, ValueError):
        return None


@rule("NumToTensor.Scalar", prefix=_PRIM)
def _to_tensor(call: Call) -> Fact | None:
    type, value = call.node.results[0].type, single_integer(call.facts[0])
    if isinstance(type, TensorType) and (type.dtype, type.shape, type.mutable) == ("si64", (), False):
        return of_integers("si64", (), [value])
    return None


@rule("dim", "numel", "size", "size.int", "len.Tensor", prefix=_ATEN)
def _size(call: Call) -> Fact | None:
    op, shape = call.node.op.removeprefix(_ATEN), call.tensor(0).shape
    if op == "size":
        return None if shape is None else listed(Scalar("int", dim) for dim in shape)
    axis = single_integer(call.facts[1]) if op == "size.int" else 0
    if shape is None or not isinstance(axis, int):
        return Scalar("int", unknown())
    if op in ("dim", "numel"):
        return Scalar("int", len(shape) if op == "dim" else ar.product(shape))
    return Scalar("int", shape[call.axis(axis, len(shape))])


@rule("ListConstruct", prefix=_PRIM)
def _list(call: Call) -> Fact:
    return listed(fact or UNKNOWN for fact in call.facts)


@rule("ListUnpack", prefix=_PRIM)
def _unpack(call: Call) -> list[Fact] | None:
    items = sequence_operand(call).items
    return list(items) if items is not None and len(items) == len(call.node.results) else None


@rule("len.t", prefix=_ATEN)
def _length(call: Call) -> Fact:
    return Scalar("int", sequence_operand(call).length)


@rule("__getitem__.t", prefix=_ATEN)
def _item(call: Call) -> Fact | None:
    source, position = sequence_operand(call), single_integer(call.facts[1])
    require_position(call, position, source.length)
    return source.items[position] if source.items and isinstance(position, int) else None


@rule("add.t", prefix=_ATEN)
def _joined(call: Call) -> Fact:
    left, right = sequence_operand(call), sequence_operand(call, 1)
    if left.items is not None and right.items is not None:
        return listed(left.items + right.items)
    return Sequence(left.length + right.length, common_pattern(left.pattern, right.pattern))


@rule("list.t", prefix=_ATEN)
@rule("tensor_static_info_cast", "copy.to_tensor", "copy.to_vtensor", prefix="torch.")
def _same(call: Call) -> Fact | None:
    return call.facts[0]


@rule("slice.t", prefix=_ATEN)
def _sliced(call: Call) -> Fact | None:
    items = sequence_operand(call).items
    ends: list[Any] = [None if is_present(fact) == 0 else single_integer(fact) for fact in call.facts[1:]]
    known = all(isinstance(end, int) or is_present(fact) == 0 for end, fact in zip(ends, call.facts[1:]))
    return listed(items[slice(*ends)]) if items is not None and known and ends[-1] != 0 else None


@rule("eq.int_list", "ne.int_list", prefix=_ATEN)
def _lists_equal(call: Call) -> Fact | None:
    left, right = sequence_operand(call).items, sequence_operand(call, 1).items
    if left is None or right is None:
        return None
    same: Dim = int(len(left) == len(right))
    for a, b in zip(map(single_integer, left), map(single_integer, right)):
        same = ar.both(same, unknown((0, 1)) if a is None or b is None else ar.equal(a, b))
    return Scalar("bool", same if ".eq." in call.node.op else 1 - same)


@rule("derefine", prefix="torch.")
def _derefine(call: Call) -> Fact | None:
    source = call.facts[0]
    if not isinstance(call.node.results[0].type, OptionalType):
        return None
    return source if isinstance(source, Maybe) else Maybe(is_present(source), source)


@rule("unchecked_cast", prefix=_PRIM)
def _unchecked_cast(call: Call) -> Fact | None:
    source = call.facts[0]
    if isinstance(source, Maybe):
        return source.content
    return source if isinstance(source, Tensor) else None


@rule("__is__", "__isnot__", prefix=_ATEN)
def _is_none(call: Call) -> Fact | None:
    left, right = map(is_present, call.facts)
    if 0 not in (left, right):
        return None
    return Scalar("bool", left + right if "not" in call.node.op else 1 - left - right)


@rule("RaiseException", prefix=_PRIM)
def _raise(call: Call) -> Fact:
    source = call.node.operand(0).producer
    while source and source.op in ("torch.aten.format", "torch.aten.add.str"):
        source = source.operand(0).producer
    message = source.attrs["value"] if source and source.op == "torch.constant.str" else "Exception"
    raise Invalid(call.node, f"raises '{message}'", message)


@rule("runtime.assert", prefix="torch.")
def _assert(call: Call) -> list[Fact]:
    condition, message = single_integer(call.facts[0]), call.node.attrs["message"]
    truth = None if condition is None else call.knowledge.truth(condition)
    if truth is False:
        raise Invalid(call.node, f"fails with '{message}'", message)
    call.unproven = not truth
    call.knowledge.assume(1 if condition is None else condition)
    return []
