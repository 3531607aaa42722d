"""Integer ops that IREE gets wrong."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.stretching import broadcast_all
from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.standard.integers import bits_of, is_unsigned
from torch_mlir_fixup.facts.dtypes import FROM_ONNX


@decomposes("Cast", because="IREE returns the input itself, which is still marked as unsigned")
def cast_of_an_input(x: Tensor, *, to: int, **_: Any) -> Tensor:
    is_relabelled = is_unsigned(x) and FROM_ONNX.get(to) == f"si{bits_of(x)}"
    require(is_relabelled and x.value.producer is None, "it changes bits, or does not read an input")
    signed = x.to(FROM_ONNX[to])
    return op.Max(signed, 0) + op.Min(signed, 0)


@decomposes("Div", "Mod", because="IREE divides by the zeros that it loads past the end of a tensor")
def vector_division(a: Tensor, b: Tensor, **attrs: Any) -> Tensor:
    require(a.is_integer and not is_unsigned(a), "it is not of signed integers")
    require(any(dim != 1 for dim in b.dims), "it has one divisor")
    require(not (a.is_static and b.is_static), "its sizes are static")
    a, b = broadcast_all([a, b])
    # The dividend takes part, or IREE would compute this beforehand if the divisor is constant.
    is_padding = (b == 0) & (a >= b)
    return emit(op_name(), a, op.Where(is_padding, 1, b), **attrs)[0]
