"""Integer arithmetic that torch-mlir does in floats, with a sign, or not at all."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, INTEGER_RANGES, TO_NUMPY, TORCH_DTYPES
from torch_mlir_fixup.facts.values import Tensor as Fact
from torch_mlir_fixup.ir.types import UNTYPED, type_of

# PyTorch's number for the signed type of each width. The result's own type decides the sign.
_TORCH_DTYPES = {"si16": 2, "ui16": 2, "ui32": 3, "ui64": 4}


def is_unsigned(x: Tensor) -> bool:
    return x.dtype.startswith("ui")


def bits_of(x: Tensor) -> int:
    return int(x.dtype[2:])


@decomposes("Cast", because="torch-mlir lacks this integer type, or converts a float to it with a sign")
def integer_cast(x: Tensor, *, to: int, **_: Any) -> Tensor:
    dtype = FROM_ONNX.get(to)
    require(dtype in _TORCH_DTYPES or (dtype == "ui8" and not x.is_integer), "torch-mlir has this cast")
    if not x.is_integer:
        x = x.to("si64" if dtype in ("ui32", "ui64") else "si32")
    if dtype == "ui8":
        return x.to(dtype)
    return _retyped(x, str(dtype), "aten.to.dtype", _TORCH_DTYPES[str(dtype)], False, False, None)


def _retyped(x: Tensor, dtype: str, name: str, *operands: int | None) -> Tensor:
    fact = Fact(dtype, x.dims)
    result = current().build.torch(name, type_of(fact) or UNTYPED, x.value, *operands)
    result.fact = fact
    return Tensor(result)


@decomposes("BitCast", because="torch-mlir cannot lower it")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    dtype = FROM_ONNX[to]
    if x.is_integer and dtype in INTEGER_RANGES:
        return x.to(dtype)
    require(dtype in TO_NUMPY and x.dtype in TO_NUMPY, "it has a rare float type")
    signed = f"si{dtype[2:]}" if dtype.startswith("ui") else dtype
    source = x.to(f"si{bits_of(x)}") if is_unsigned(x) else x
    result = _retyped(source if x.rank else source[None], signed, "aten.view.dtype", TORCH_DTYPES[signed])
    return (result if x.rank else result[0]).to(dtype)


@decomposes("Neg", because="torch-mlir negates integers as floats")
def integer_neg(x: Tensor) -> Tensor:
    require(x.is_integer, "it is of floats")
    return 0 - x


@decomposes("Abs", because="torch-mlir takes unsigned for signed", name="unsigned")
def unsigned_abs(x: Tensor) -> Tensor:
    require(is_unsigned(x), "it has a sign")
    return x


@decomposes("Sign", because="torch-mlir crashes on unsigned", name="unsigned")
def unsigned_sign(x: Tensor) -> Tensor:
    require(is_unsigned(x), "it has a sign")
    return (x != 0).to(x.dtype)


@decomposes("PRelu", because="torch-mlir takes unsigned for signed", name="unsigned")
def unsigned_prelu(x: Tensor, slope: Tensor) -> Tensor:
    require(is_unsigned(x), "it has a sign")
    return x.expand(*broadcast_shape([x, slope]))


@decomposes("MatMul", because="torch-mlir takes unsigned for floats", name="unsigned")
def unsigned_product(a: Tensor, b: Tensor) -> Tensor:
    require(is_unsigned(a), "it has a sign")
    signed = f"si{bits_of(a)}"
    return (a.to(signed) @ b.to(signed)).to(a.dtype)


@decomposes("Div", because="torch-mlir takes unsigned for signed", name="unsigned")
def unsigned_div(a: Tensor, b: Tensor) -> Tensor:
    require(is_unsigned(a), "it has a sign")
    # Half of `a` has no top bit, so a signed division is right. It falls short by at most 1.
    is_large = b >= 2 ** (bits_of(a) - 1)
    half = op.BitShift(a, tensor(1, a.dtype), direction="RIGHT")
    quotient = op.Where(is_large, 0, half / op.Where(is_large, 1, b) * 2)
    return op.Where(a - quotient * b >= b, quotient + 1, quotient)


@decomposes("Mod", because="torch-mlir takes unsigned for signed", name="unsigned")
def unsigned_mod(a: Tensor, b: Tensor, *, fmod: int) -> Tensor:
    require(is_unsigned(a), "it has a sign")
    return a - a / b * b


@decomposes("BitShift", because="torch-mlir leaves a shift by the type's width or more undefined")
def wide_shift(x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    known = amount.constant
    require(known is None or not ((known >= 0) & (known < bits_of(x))).all(), "its amounts are in range")
    is_in_range = (amount >= 0) & (amount < bits_of(x))
    shifted = op.BitShift(x, op.Where(is_in_range, amount, bits_of(x) - 1), direction=direction)
    # To the right, a sign fills every bit.
    return shifted if direction == "RIGHT" and not is_unsigned(x) else op.Where(is_in_range, shifted, 0)


@decomposes("Pow", because="torch-mlir raises an integer in float64, and rounds where onnxruntime cuts off")
def integer_pow(x: Tensor, exponent: Tensor) -> Tensor:
    require(x.is_integer, "it raises floats")
    number = only_number(exponent, x)
    if number and number % 1 == 0 and 0 < number < bits_of(x):
        return repeated_product(x, int(number))
    if exponent.is_integer:
        return _whole_power(x, exponent)
    wide = x.to("f64") ** exponent.to("f64")
    nearest = op.Round(wide)
    # A power that is a little off must not cost a whole result its last unit.
    return op.Where(abs(wide - nearest) <= abs(wide) * 1e-15, nearest, wide).to(x.dtype)


def _whole_power(x: Tensor, exponent: Tensor) -> Tensor:
    """From an exponent of 64 on, only the bases 0, 1 and -1 do not overflow, and only its parity matters."""
    exponent = exponent.to("si64")
    is_small = (exponent >= 0) & (exponent < 64)
    count = op.Where(is_small, exponent, op.Where(exponent / 2 * 2 == exponent, 62, 63))
    result = power_by_squaring(x, count, bits=6)
    return op.Where((exponent < 0) & ((x > 1) | (x < -1)), 0, result)


def only_number(exponent: Tensor, base: Tensor) -> float | None:
    """The exponent, if it is one constant that adds no axis to the base."""
    known = exponent.constant
    return known.item() if known is not None and known.size == 1 and known.ndim <= base.rank else None


def repeated_product(x: Tensor, count: int) -> Tensor:
    if count == 1:
        return x
    half = repeated_product(x, count // 2)
    return half * half * x if count % 2 else half * half


def power_by_squaring(x: Tensor, count: Tensor, bits: int) -> Tensor:
    """For a whole `count` from 0 up to `2**bits`."""
    result = tensor(1, x.dtype)
    for bit in reversed(range(bits)):
        is_set = count >= 2**bit
        count = op.Where(is_set, count - 2**bit, count)
        result = result * result * op.Where(is_set, x, 1)
    return result
