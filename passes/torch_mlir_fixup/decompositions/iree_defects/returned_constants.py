"""IREE takes the sign off the numbers of an unsigned constant, which then no longer fit its type."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.ir.types import UNTYPED, type_of


@decomposes("Constant", because="IREE cannot return a constant of unsigned integers")
def returned_constant(**_: Any) -> Tensor:
    """An op that reads it hides the defect, and no folder knows this one."""
    trace = current()
    [result] = trace.node.results
    require(Tensor(result).dtype in ("ui8", "ui16", "ui32", "ui64"), "it is not of unsigned integers")
    require(trace.context.is_returned(result), "it is no output")
    same = trace.build.onnx("Constant", **trace.node.attrs)
    return Tensor(trace.build.torch("aten.maximum", type_of(result.fact) or UNTYPED, same, same))
