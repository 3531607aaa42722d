"""float64 on pairs of words, rounded as IEEE 754 says. `OPS` has it under the names of SPIR-V's ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from torch_mlir_fixup.backends.iree.vulkan import longs
from torch_mlir_fixup.backends.iree.vulkan.longs import long
from torch_mlir_fixup.backends.iree.vulkan.words import Bits, Flag, Word, word

_SIGN = 2**31
# A remainder of 53 bits has room for so many more, and five such steps give a quotient of 55 bits.
_SPARE_BITS, _DIVISION_STEPS = 11, 5


class _Format(NamedTuple):
    fraction_bits: int
    bias: int

    @property
    def infinity(self) -> int:
        return (2 * self.bias + 1) << self.fraction_bits


_SINGLE, _DOUBLE = _Format(23, 127), _Format(52, 1023)


class _Parts(NamedTuple):
    """A finite number is `whole * 2**exponent`, with the top bit of `sign`."""

    sign: Word
    whole: Bits
    exponent: Word
    is_infinite: Flag
    is_nan: Flag


def _size(a: Bits) -> Bits:
    return (a[0] & (_SIGN - 1), word(0)) if len(a) == 1 else (a[0], a[1] & (_SIGN - 1))


def _is_zero(a: Bits) -> Flag:
    return (a[0] | a[1]).equals(0)


def _is_nan(a: Bits) -> Flag:
    return longs.less(long(_DOUBLE.infinity), _size(a))


def _parts(a: Bits) -> _Parts:
    format, size = _SINGLE if len(a) == 1 else _DOUBLE, _size(a)
    # A subnormal has the exponent of the smallest normal number, and no leading 1.
    below = longs.shift_right(size, long(format.fraction_bits))[0].apply("GL.UMax", 1) - 1
    whole = longs.subtract(size, longs.shift_left((below, word(0)), long(format.fraction_bits)))
    infinity = long(format.infinity)
    exponent = below + (1 - format.bias - format.fraction_bits)
    return _Parts(a[-1] & _SIGN, whole, exponent, longs.equal(size, infinity), longs.less(infinity, size))


def _normalised(a: _Parts, top: int = 63) -> _Parts:
    """With its highest 1 at the bit `top`."""
    low, high = (each.apply("GL.FindUMsb") for each in a.whole)
    shift = (word(top) - a.whole[1].equals(0).pick(low, high + 32)) & 63
    return a._replace(whole=longs.shift_left(a.whole, (shift,)), exponent=a.exponent - shift)


def _rounded(a: _Parts, format: _Format = _DOUBLE) -> Bits:
    a, dropped = _normalised(a), 63 - format.fraction_bits
    below = a.exponent + (62 + format.bias)
    whole = longs.shift_right_sticky(a.whole, (word(0) - below).apply("GL.SClamp", 0, 63))
    kept = longs.shift_right(whole, long(dropped))
    rest = longs.subtract(whole, longs.shift_left(kept, long(dropped)))
    goes_up = longs.less(long(2 ** (dropped - 1)), longs.add(rest, (kept[0] & 1, word(0))))
    # The leading 1, and a carry of the rounding, add themselves to the exponent.
    size = longs.shift_left((below.apply("GL.SMax", 0), word(0)), long(format.fraction_bits))
    size = longs.add(longs.add(size, kept), (goes_up.pick(1, 0), word(0)))
    size = below.test("SLessThan", 2 * format.bias).pick_each(size, long(format.infinity))
    size = _is_zero(a.whole).pick_each(long(0), size)
    size = a.is_infinite.pick_each(long(format.infinity), size)
    size = a.is_nan.pick_each(long(format.infinity + 2 ** (format.fraction_bits - 1)), size)
    return (size[0] | a.sign,) if format is _SINGLE else (size[0], size[1] | a.sign)


def _negate(a: Bits) -> Bits:
    return a[0], a[1] ^ _SIGN


def _add(x: Bits, y: Bits) -> Bits:
    swaps = longs.less(_size(x), _size(y))
    a, b = _parts(swaps.pick_each(y, x)), _parts(swaps.pick_each(x, y))
    guard, adds = _SPARE_BITS - 1, a.sign.equals(b.sign)
    large, small = (longs.shift_left(each.whole, long(guard)) for each in (a, b))
    small = longs.shift_right_sticky(small, (a.exponent - b.exponent).apply("GL.UMin", 63))
    whole = adds.pick_each(longs.add(large, small), longs.subtract(large, small))
    sign = _is_zero(whole).pick(a.sign & b.sign, a.sign)
    return _rounded(
        _Parts(sign, whole, a.exponent - guard, a.is_infinite, a.is_nan | (b.is_infinite & ~adds))
    )


def _multiply(x: Bits, y: Bits) -> Bits:
    a, b, zero = _normalised(_parts(x)), _normalised(_parts(y)), word(0)
    low, left, right, high = (longs.full_product(p, q) for p in a.whole for q in b.whole)
    middle = longs.add(longs.add((low[1], zero), (left[0], zero)), (right[0], zero))
    for carried in (left, right, middle):
        high = longs.add(high, (carried[1], zero))
    whole = (high[0] | _is_zero((low[0], middle[0])).pick(0, 1), high[1])
    is_infinite = a.is_infinite | b.is_infinite
    is_nan = a.is_nan | b.is_nan | (is_infinite & _is_zero(whole))
    return _rounded(_Parts(a.sign ^ b.sign, whole, a.exponent + b.exponent + 64, is_infinite, is_nan))


def _divide(x: Bits, y: Bits) -> Bits:
    a, b = (_normalised(_parts(each), _DOUBLE.fraction_bits) for each in (x, y))
    whole, rest = long(0), a.whole
    for _ in range(_DIVISION_STEPS):
        digits, rest = longs.divide(longs.shift_left(rest, long(_SPARE_BITS)), b.whole)
        whole = longs.add(longs.shift_left(whole, long(_SPARE_BITS)), digits)
    whole = b.is_infinite.pick_each(long(0), (whole[0] | _is_zero(rest).pick(0, 1), whole[1]))
    exponent = a.exponent - b.exponent - _SPARE_BITS * _DIVISION_STEPS
    is_nan = a.is_nan | b.is_nan | (a.is_infinite & b.is_infinite) | (_is_zero(a.whole) & _is_zero(b.whole))
    return _rounded(_Parts(a.sign ^ b.sign, whole, exponent, a.is_infinite | _is_zero(b.whole), is_nan))


def _from_integer(a: Bits, is_signed: bool) -> Bits:
    if len(a) == 1:
        a = a[0], a[0].signed_shift(31) if is_signed else word(0)
    sign, never = a[1] & (_SIGN if is_signed else 0), word(0) < 0
    return _rounded(_Parts(sign, longs.negate_if(~sign.equals(0), a), word(0), never, never))


def _to_integer(x: Bits, bits: int) -> Bits:
    """What needs more `bits` gives the lowest integer, as on x86."""
    a = _parts(x)
    fraction = longs.shift_right(a.whole, ((word(0) - a.exponent).apply("GL.UMin", 63),))
    size = a.exponent.test("SLessThan", 0).pick_each(fraction, longs.shift_left(a.whole, (a.exponent,)))
    fits = a.exponent.test("SLessThan", bits - _DOUBLE.fraction_bits)
    return fits.pick_each(longs.negate_if(~a.sign.equals(0), size), long(2**63))


def _rank(a: Bits) -> Bits:
    """A signed integer in the order of the numbers, which is the same for both zeros."""
    return longs.negate_if(a[1].test("SLessThan", 0), _size(a))


def _comparisons(name: str, of_integers: str) -> dict[str, Callable[..., Bits | Flag]]:
    def compare(a: Bits, b: Bits) -> Flag:
        holds = longs.OPS[of_integers](_rank(a), _rank(b))
        assert isinstance(holds, Flag)
        return holds

    return {
        f"FOrd{name}": lambda a, b: compare(a, b) & ~(_is_nan(a) | _is_nan(b)),
        f"FUnord{name}": lambda a, b: compare(a, b) | _is_nan(a) | _is_nan(b),
    }


def _is_below(a: Bits, b: Bits) -> Flag:
    return longs.less(_rank(a), _rank(b), "S")


# An operand of 32 bits comes as one word.
OPS: dict[str, Callable[..., Bits | Flag]] = {
    "FAdd": _add,
    "FSub": lambda a, b: _add(a, _negate(b)),
    "FMul": _multiply,
    "FDiv": _divide,
    "GL.Fma": lambda a, b, c: _add(_multiply(a, b), c),
    "FNegate": _negate,
    "GL.FAbs": _size,
    # SPIR-V leaves open what these do with a NaN.
    "GL.FMin": lambda a, b: _is_below(b, a).pick_each(b, a),
    "GL.FMax": lambda a, b: _is_below(a, b).pick_each(b, a),
    "IsNan": _is_nan,
    "IsInf": lambda a: longs.equal(_size(a), long(_DOUBLE.infinity)),
    "FConvert": lambda a: _rounded(_parts(a), _DOUBLE if len(a) == 1 else _SINGLE),
    "ConvertSToF": lambda a: _from_integer(a, is_signed=True),
    "ConvertUToF": lambda a: _from_integer(a, is_signed=False),
    "ConvertFToS": lambda a: _to_integer(a, 63),
    "ConvertFToU": lambda a: _to_integer(a, 64),
}
for _name in ("Equal", "NotEqual", "LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual"):
    OPS |= _comparisons(_name, f"S{_name}" if "Than" in _name else f"I{_name}")
