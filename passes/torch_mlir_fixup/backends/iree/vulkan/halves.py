"""float16 to float32 and back, on their bits. A driver's own conversions may flush or truncate."""

from __future__ import annotations

from torch_mlir_fixup.backends.iree.vulkan.words import Word, bits_of_float, emit, word

_INFINITY, _HALF_INFINITY, _HALF_NAN = 0x7F800000, 0x7C00, 0x7E00
# The difference of the two biases, in the place of float32's exponent.
_REBIAS = (127 - 15) << 23
_SMALLEST_NORMAL = 0x0400
_SUBNORMAL_UNIT = (127 - 24) << 23


def widened(half: Word) -> Word:
    size = half & 0x7FFF
    subnormal = emit("FMul", "f32", emit("ConvertUToF", "f32", size.value), word(_SUBNORMAL_UNIT).as_float())
    normal = (size < _HALF_INFINITY).pick((size << 13) + _REBIAS, (size << 13) | _INFINITY)
    return ((half & 0x8000) << 16) | (size < _SMALLEST_NORMAL).pick(bits_of_float(subnormal), normal)


def rounded(single: Word) -> Word:
    """To the nearest float16, and at a tie to the even one."""
    size = single & 0x7FFFFFFF
    normal = _shifted_to_nearest(size - _REBIAS, word(13)).apply("GL.UMin", _HALF_INFINITY)
    shift = (word(126) - (size >> 23)).apply("GL.UMin", 31)
    subnormal = _shifted_to_nearest((size & 0x7FFFFF) | 0x800000, shift)
    finite = (size < _REBIAS + (_SMALLEST_NORMAL << 13)).pick(subnormal, normal)
    return ((single >> 16) & 0x8000) | (word(_INFINITY) < size).pick(_HALF_NAN, finite)


def _shifted_to_nearest(number: Word, shift: Word) -> Word:
    below_half = (word(1) << (shift - 1)) - 1
    return (number + below_half + ((number >> shift) & 1)) >> shift
