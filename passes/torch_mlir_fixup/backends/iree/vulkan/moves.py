"""The ops that only move numbers. Each function gives the numbers of its op's result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.values import Values, constant, form_of
from torch_mlir_fixup.backends.iree.vulkan.words import Bits, Word, emit, packed, unpacked


def _constant(op: Any, values: Values) -> list[Bits]:
    form, value = form_of(op.result), op.attributes["value"]
    is_scalar = isinstance(value, ir.IntegerAttr | ir.FloatAttr)
    numbers = np.array(value.value if is_scalar else value).reshape(-1)
    if form.number.startswith("f"):
        numbers = numbers.astype(f"float{form.width}").view(f"uint{form.width}")
    return [constant(int(number), form) for number in np.broadcast_to(numbers, form.count)]


def _undefined(op: Any, values: Values) -> list[Bits]:
    form = form_of(op.result)
    return [constant(0, form)] * form.count


def _span(op: Any, composite: Any) -> slice:
    """The numbers that the op's indices select."""
    form, start = form_of(composite), 0
    count = form.count
    for index, size in zip(op.attributes["indices"], form.sizes):
        count //= size
        start += index.value * count
    return slice(start, start + count)


def _insert(op: Any, values: Values) -> list[Bits]:
    numbers = list(values.read(op.operands[1]))
    numbers[_span(op, op.operands[1])] = values.read(op.operands[0])
    return numbers


def _all_operands(op: Any, values: Values) -> list[Bits]:
    return [number for operand in op.operands for number in values.read(operand)]


def _shuffle(op: Any, values: Values) -> list[Bits]:
    # An index of -1 stands for any number.
    numbers = _all_operands(op, values)
    return [numbers[index.value] for index in op.attributes["components"]]


def _extract_dynamic(op: Any, values: Values) -> list[Bits]:
    (picked, *others), index = values.read(op.operands[0]), values.read(op.operands[1])[0][0]
    for position, number in enumerate(others, 1):
        picked = index.equals(position).pick_each(number, picked)
    return [picked]


def _insert_dynamic(op: Any, values: Values) -> list[Bits]:
    numbers, (new,), (index,) = map(values.read, op.operands)
    return [index[0].equals(position).pick_each(new, old) for position, old in enumerate(numbers)]


def _select(op: Any, values: Values) -> list[Bits]:
    flags, chosen, others = map(values.read, op.operands)
    flags = flags * (len(chosen) // len(flags))
    return [flag.equals(0).pick_each(no, yes) for (flag,), yes, no in zip(flags, chosen, others)]


def _bitcast(op: Any, values: Values) -> list[Bits]:
    source, form = op.operands[0], form_of(op.result)
    return unpacked(packed(values.read(source), form_of(source).width), form.width, form.count)


def _between_threads(op: Any, values: Values) -> list[Bits]:
    name, (source, *others) = op.name.removeprefix("spirv."), op.operands
    scope = op.attributes["execution_scope"]
    return [
        tuple(Word(emit(name, "i32", each.value, *others, execution_scope=scope)) for each in number)
        for number in values.read(source)
    ]


MOVES: dict[str, Callable[[Any, Values], list[Bits]]] = {
    "Constant": _constant,
    "Undef": _undefined,
    "CompositeExtract": lambda op, values: values.read(op.operands[0])[_span(op, op.operands[0])],
    "CompositeInsert": _insert,
    "CompositeConstruct": _all_operands,
    "VectorShuffle": _shuffle,
    "VectorExtractDynamic": _extract_dynamic,
    "VectorInsertDynamic": _insert_dynamic,
    "Select": _select,
    "Bitcast": _bitcast,
    **{f"GroupNonUniformShuffle{kind}": _between_threads for kind in ("", "Xor", "Up", "Down")},
}
