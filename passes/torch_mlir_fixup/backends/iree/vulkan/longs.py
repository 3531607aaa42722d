"""The arithmetic of 64-bit integers on pairs of words. `OPS` has it under the names of SPIR-V's ops."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.words import (
    ONES,
    Bits,
    Flag,
    Word,
    bits_of_float,
    emit,
    part,
    word,
)

DIVIDE = "fixup_divide"
_QUAD = "vector<4xi32>"
# Long division, which brings down a bit in each trip. The quotient fills the numerator from below.
# Operands that fit one word take no trip. It returns the quotient and the remainder.
DIVISION = f"""
spirv.func @{DIVIDE}(%n0: i32, %n1: i32, %d0: i32, %d1: i32) -> {_QUAD} "None" {{
  %0 = spirv.Constant 0 : i32
  %1 = spirv.Constant 1 : i32
  %31 = spirv.Constant 31 : i32
  %64 = spirv.Constant 64 : i32
  %result = spirv.Variable : !spirv.ptr<{_QUAD}, Function>
  %high = spirv.BitwiseOr %n1, %d1 : i32
  %is_short = spirv.IEqual %high, %0 : i32
  %divisor = spirv.GL.UMax %d0, %1 : i32
  %short_q = spirv.UDiv %n0, %divisor : i32
  %short_r = spirv.UMod %n0, %divisor : i32
  %trips = spirv.Select %is_short, %0, %64 : i1, i32
  %first_q = spirv.Select %is_short, %short_q, %n0 : i1, i32
  %first_r = spirv.Select %is_short, %short_r, %0 : i1, i32
  spirv.mlir.loop {{
    spirv.Branch ^head(%trips, %first_q, %n1, %first_r, %0 : i32, i32, i32, i32, i32)
  ^head(%left: i32, %q0: i32, %q1: i32, %r0: i32, %r1: i32):
    %so_far = spirv.CompositeConstruct %q0, %q1, %r0, %r1 : (i32, i32, i32, i32) -> {_QUAD}
    spirv.Store "Function" %result, %so_far : {_QUAD}
    %goes_on = spirv.INotEqual %left, %0 : i32
    spirv.BranchConditional %goes_on, ^trip, ^end
  ^trip:
    %top_q0 = spirv.ShiftRightLogical %q0, %31 : i32, i32
    %top_q1 = spirv.ShiftRightLogical %q1, %31 : i32, i32
    %top_r0 = spirv.ShiftRightLogical %r0, %31 : i32, i32
    %twice_q0 = spirv.IAdd %q0, %q0 : i32
    %twice_q1 = spirv.IAdd %q1, %q1 : i32
    %twice_r0 = spirv.IAdd %r0, %r0 : i32
    %twice_r1 = spirv.IAdd %r1, %r1 : i32
    %s0 = spirv.BitwiseOr %twice_r0, %top_q1 : i32
    %s1 = spirv.BitwiseOr %twice_r1, %top_r0 : i32
    %borrows = spirv.ULessThan %s0, %d0 : i32
    %is_level = spirv.IEqual %s1, %d1 : i32
    %is_below = spirv.ULessThan %s1, %d1 : i32
    %stays = spirv.Select %is_level, %borrows, %is_below : i1, i1
    %borrow = spirv.Select %borrows, %1, %0 : i1, i32
    %less0 = spirv.ISub %s0, %d0 : i32
    %almost = spirv.ISub %s1, %d1 : i32
    %less1 = spirv.ISub %almost, %borrow : i32
    %bit = spirv.Select %stays, %0, %1 : i1, i32
    %next_q0 = spirv.BitwiseOr %twice_q0, %bit : i32
    %next_q1 = spirv.BitwiseOr %twice_q1, %top_q0 : i32
    %next_r0 = spirv.Select %stays, %s0, %less0 : i1, i32
    %next_r1 = spirv.Select %stays, %s1, %less1 : i1, i32
    %fewer = spirv.ISub %left, %1 : i32
    spirv.Branch ^head(%fewer, %next_q0, %next_q1, %next_r0, %next_r1 : i32, i32, i32, i32, i32)
  ^end:
    spirv.mlir.merge
  }}
  %both = spirv.Load "Function" %result : {_QUAD}
  spirv.ReturnValue %both : {_QUAD}
}}"""


def long(number: int) -> Bits:
    return word(number), word(number >> 32)


def add(a: Bits, b: Bits) -> Bits:
    low = a[0] + b[0]
    return low, a[1] + b[1] + (low < a[0]).pick(1, 0)


def subtract(a: Bits, b: Bits) -> Bits:
    return a[0] - b[0], a[1] - b[1] - (a[0] < b[0]).pick(1, 0)


def full_product(a: Word, b: Word) -> Bits:
    product = emit("UMulExtended", "!spirv.struct<(i32, i32)>", a.value, b.value)
    return Word(part(product, 0)), Word(part(product, 1))


def _multiply(a: Bits, b: Bits) -> Bits:
    low, high = full_product(a[0], b[0])
    return low, high + a[0] * b[1] + a[1] * b[0]


def _negate(a: Bits) -> Bits:
    return subtract(long(0), a)


def _is_negative(a: Bits) -> Flag:
    return a[1].test("SLessThan", 0)


def negate_if(flag: Flag, a: Bits) -> Bits:
    return flag.pick_each(_negate(a), a)


def _absolute(a: Bits) -> Bits:
    return negate_if(_is_negative(a), a)


def equal(a: Bits, b: Bits) -> Flag:
    return a[0].equals(b[0]) & a[1].equals(b[1])


def less(a: Bits, b: Bits, sign: str = "U") -> Flag:
    return a[1].test(f"{sign}LessThan", b[1]) | (a[1].equals(b[1]) & (a[0] < b[0]))


def divide(a: Bits, b: Bits) -> tuple[Bits, Bits]:
    callee = ir.FlatSymbolRefAttr.get(DIVIDE)
    both = emit("FunctionCall", _QUAD, *(each.value for each in (*a, *b)), callee=callee)
    words = tuple(Word(part(both, index)) for index in range(4))
    return words[:2], words[2:]


def _signed_quotient(a: Bits, b: Bits) -> Bits:
    return negate_if((a[1] ^ b[1]).test("SLessThan", 0), divide(_absolute(a), _absolute(b))[0])


def _signed_remainder(a: Bits, b: Bits) -> Bits:
    return negate_if(_is_negative(a), divide(_absolute(a), _absolute(b))[1])


def shift_left(a: Bits, by: Bits) -> Bits:
    shift = by[0] & 31
    low, high = a[0] << shift, (a[1] << shift) | ((a[0] >> 1) >> (shift ^ 31))
    return (by[0] < 32).pick_each((low, high), (word(0), low))


def shift_right(a: Bits, by: Bits, is_signed: bool = False) -> Bits:
    shift = by[0] & 31
    low = (a[0] >> shift) | ((a[1] << 1) << (shift ^ 31))
    high, beyond = (
        (a[1].signed_shift(shift), a[1].signed_shift(31)) if is_signed else (a[1] >> shift, word(0))
    )
    return (by[0] < 32).pick_each((low, high), (high, beyond))


def shift_right_sticky(a: Bits, by: Word) -> Bits:
    """The lowest bit of the result stands for all that are lost, so that a float is rounded only once."""
    top = shift_right(a, (by,))
    return top[0] | equal(shift_left(top, (by,)), a).pick(0, 1), top[1]


def _power_of_two(exponent: Word) -> object:
    return ((exponent + 127) << 23).as_float()


def _to_float(a: Bits) -> Bits:
    by = a[1].apply("GL.FindUMsb") + 1
    size = emit("ConvertUToF", "f32", shift_right_sticky(a, by)[0].value)
    return (bits_of_float(emit("FMul", "f32", size, _power_of_two(by))),)


def _from_float(a: Bits) -> Bits:
    """What does not fit gives the lowest integer, as on x86."""
    exponent = (a[0] >> 23) & 0xFF
    mantissa = ((a[0] & 0x7FFFFF) | 0x800000, word(0))
    fraction = (mantissa[0] >> (word(150) - exponent).apply("GL.UMin", 31), word(0))
    size = (exponent < 150).pick_each(fraction, shift_left(mantissa, (exponent - 150,)))
    return (exponent < 127 + 64).pick_each(negate_if(a[0].test("SLessThan", 0), size), long(2**63))


def _signed_from_float(a: Bits) -> Bits:
    return ((a[0] & 0x7FFFFFFF) < (127 + 63) << 23).pick_each(_from_float(a), long(2**63))


def _ordering(sign: str) -> dict[str, Callable[..., Bits | Flag]]:
    below = partial(less, sign=sign)

    def smaller(a: Bits, b: Bits) -> Bits:
        return below(a, b).pick_each(a, b)

    def larger(a: Bits, b: Bits) -> Bits:
        return below(a, b).pick_each(b, a)

    return {
        f"{sign}LessThan": below,
        f"{sign}GreaterThan": lambda a, b: below(b, a),
        f"{sign}LessThanEqual": lambda a, b: ~below(b, a),
        f"{sign}GreaterThanEqual": lambda a, b: ~below(a, b),
        f"GL.{sign}Min": smaller,
        f"GL.{sign}Max": larger,
        f"GL.{sign}Clamp": lambda a, low, high: smaller(larger(a, low), high),
    }


# A narrower operand comes as one word, and a narrower result is the first word.
OPS: dict[str, Callable[..., Bits | Flag]] = {
    "IAdd": add,
    "ISub": subtract,
    "IMul": _multiply,
    "SNegate": _negate,
    "GL.SAbs": _absolute,
    "UDiv": lambda a, b: divide(a, b)[0],
    "UMod": lambda a, b: divide(a, b)[1],
    "SDiv": _signed_quotient,
    "SRem": _signed_remainder,
    "BitwiseAnd": lambda a, b: (a[0] & b[0], a[1] & b[1]),
    "BitwiseOr": lambda a, b: (a[0] | b[0], a[1] | b[1]),
    "BitwiseXor": lambda a, b: (a[0] ^ b[0], a[1] ^ b[1]),
    "Not": lambda a: (a[0] ^ ONES, a[1] ^ ONES),
    "ShiftLeftLogical": shift_left,
    "ShiftRightLogical": shift_right,
    "ShiftRightArithmetic": lambda a, by: shift_right(a, by, is_signed=True),
    "IEqual": equal,
    "INotEqual": lambda a, b: ~equal(a, b),
    **_ordering("S"),
    **_ordering("U"),
    "SConvert": lambda a: (a[0], a[0].signed_shift(31)),
    "UConvert": lambda a: (a[0], word(0)),
    "ConvertUToF": _to_float,
    "ConvertSToF": lambda a: (_to_float(_absolute(a))[0] | (a[1] & 2**31),),
    "ConvertFToU": _from_float,
    "ConvertFToS": _signed_from_float,
}
