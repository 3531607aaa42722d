"""The kernels for AVX-512 on any processor: its vectors and tiles, with its instructions spelt out.

QEMU does not run AVX-512. The meanings are those of Intel's manual.
"""

import operator
from dataclasses import replace
from functools import reduce

from torch_mlir_fixup.backends.iree.flags import processor_of
from torch_mlir_fixup.devices import cpus
from torch_mlir_fixup.kernels import instructions
from torch_mlir_fixup.kernels.code import maximum, minimum


def _dot(a, b, depth, first_is_signed):
    """In 32 bits, the sums of `depth` neighbouring products."""

    def widened(value, first, is_signed):
        part = value.lanes_at(range(first, value.lanes, depth))
        type = part.of_element("i32")
        return value.code.op(f"llvm.{'sext' if is_signed else 'zext'} {part} : {part.type} to {type}", type)

    products = (widened(a, at, first_is_signed) * widened(b, at, True) for at in range(depth))
    return reduce(operator.add, products)


def _saturated(value):
    return minimum(maximum(value, -(2**15)), 2**15 - 1).convert("trunci", "i16")


_MEANINGS = {
    "x86.avx512.vpdpbusd.512": lambda sums, a, b: sums + _dot(a, b, 4, False),
    "x86.avx512.pmaddubs.w.512": lambda a, b: _saturated(_dot(a, b, 2, False)),
    "x86.avx512.pmaddw.d.512": lambda a, b: _dot(a, b, 2, True),
}


def pretend_avx512(monkeypatch, has_vnni):
    real = cpus.MACHINES[0]
    tiles = tuple(replace(tile, needs="") for tile in real.tiles if has_vnni or not tile.needs)
    pretended = replace(real, architecture=processor_of([]).architecture, needs="", tiles=tiles)
    monkeypatch.setattr(cpus, "MACHINES", (pretended,))
    monkeypatch.setattr(instructions, "_intrinsic", lambda name, type, *operands: _MEANINGS[name](*operands))
    monkeypatch.setattr(instructions, "in_order", lambda value: value)
