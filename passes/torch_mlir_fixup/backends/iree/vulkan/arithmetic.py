"""Ops on numbers that the device lacks. Narrow ones take 32 bits, and are rounded after each op."""

from __future__ import annotations

import re
from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan import doubles, halves, longs
from torch_mlir_fixup.backends.iree.vulkan.values import Form, Values, form_of, put_together, take_apart
from torch_mlir_fixup.backends.iree.vulkan.words import Bits, Flag, Word, emit, word

_READS_A_SIGN = re.compile(
    r"(GL\.|GroupNonUniform)?S(Div|Rem|Mod|Less|Greater|Convert|Abs|Sign|Min|Max|Clamp)"
    "|ShiftRightArithmetic|ConvertSToF"
)
_CONVERSIONS = ("SConvert", "UConvert", "FConvert")
# What these give depends on the width.
_NOT_BY_WIDENING = re.compile("Extended|Carry|Borrow|BitReverse|[SU]Dot|Atomic|Matrix|FunctionCall|Return")
_ON_PAIRS = {"i64": longs.OPS, "f64": doubles.OPS}
_GROUP = "GroupNonUniform"


class NoEquivalent(Exception):
    """Its argument is the type of number that the op cannot do without."""


def compute(op: Any, values: Values, subgroup_size: int) -> None:
    name = op.name.removeprefix("spirv.")
    types = {form_of(value).number for value in (*op.operands, *op.results)}
    lacking = types.intersection(values.lacks)
    if _NOT_BY_WIDENING.search(name) or len(op.results) != 1:
        raise NoEquivalent(min(lacking or types))
    wide = "f64" if "f64" in types else "i64"
    if lacking.isdisjoint(_ON_PAIRS):
        numbers = _in_32_bits(op, name, values)
    elif name.startswith(_GROUP):
        numbers = _reduced_over_threads(op, name, values, subgroup_size)
    elif name in _ON_PAIRS[wide]:
        operands = [_widened(operand, name, values) for operand in op.operands]
        results = [_ON_PAIRS[wide][name](*each) for each in zip(*operands)]
        numbers = [(each.pick(1, 0),) if isinstance(each, Flag) else each for each in results]
    else:
        raise NoEquivalent(wide)
    values.define(op.result, [_narrowed(number, form_of(op.result)) for number in numbers])


def _wide_form(form: Form) -> Form:
    return Form(f"{form.number[0]}32", form.sizes) if form.width in (8, 16) else form


def _widened(value: Any, reader: str, values: Values) -> list[Bits]:
    form, numbers = form_of(value), values.read(value)
    if form.number == "f16":
        return [(halves.widened(half),) for (half,) in numbers]
    if form.width < 32 and _READS_A_SIGN.match(reader):
        return [(number.sign_extended(form.width),) for (number,) in numbers]
    return numbers


def _narrowed(number: Bits, form: Form) -> Bits:
    if form.width in (1, 64):
        return number
    return (halves.rounded(number[0]) if form.number == "f16" else number[0].low_bits(form.width),)


def _in_32_bits(op: Any, name: str, values: Values) -> list[Bits]:
    operands = [
        put_together(_widened(operand, name, values), wide)
        if (wide := _wide_form(form_of(operand))) != form_of(operand)
        else operand
        for operand in op.operands
    ]
    form = _wide_form(form_of(op.result))
    if name in _CONVERSIONS and form_of(operands[0]) == form:
        return take_apart(operands[0], form)
    # A negative float wraps on its way to a narrow unsigned integer, as in onnxruntime.
    if name == "ConvertFToU" and form_of(op.result).width < 32:
        name = "ConvertFToS"
    # The marks of a narrow op, such as that it does not wrap, need not hold for the wide one.
    attributes = {key: op.attributes[key] for key in op.attributes if not key.startswith("no_")}
    return take_apart(emit(name, str(form), *operands, **attributes), form)


def _reduced_over_threads(op: Any, name: str, values: Values, subgroup_size: int) -> list[Bits]:
    """Each thread combines its number with that of a partner, at twice the distance each time."""
    name, type = name.removeprefix(_GROUP), form_of(op.result).number
    combine = _ON_PAIRS[type].get(name) or _ON_PAIRS[type].get(f"GL.{name}")
    if len(op.operands) > 1:
        subgroup_size = ir.IntegerAttr(op.operands[1].owner.attributes["value"]).value
    if not combine or not subgroup_size or "Reduce" not in str(op.attributes["group_operation"]):
        raise NoEquivalent(type)
    scope, numbers = op.attributes["execution_scope"], list(values.read(op.operands[0]))
    for step in range(subgroup_size.bit_length() - 1):
        for index, own in enumerate(numbers):
            shuffled = (
                emit(f"{_GROUP}ShuffleXor", "i32", each.value, word(2**step).value, execution_scope=scope)
                for each in own
            )
            combined = combine(own, tuple(map(Word, shuffled)))
            assert not isinstance(combined, Flag)
            numbers[index] = combined
    return numbers
