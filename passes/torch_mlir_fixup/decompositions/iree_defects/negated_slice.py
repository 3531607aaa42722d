"""IREE takes `Concat(Neg(Slice(x)), Slice(x))` for a rotary embedding of all of `x`.

It compares only static sizes, so an earlier Slice along a dynamic axis is lost, with no error. Whatever
ops lead to that form, it needs a negation, and a product with -1 is none.
"""

from __future__ import annotations

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.ir.types import type_of


@decomposes("Neg", "torch.aten.neg", because="IREE can mistake a negated slice for a rotary embedding")
def negated_slice(x: Tensor) -> Tensor:
    trace, fact = current(), x.value.tensor
    require(not fact.static_shape and fact.shape != (), "its sizes are static")
    require(fact.dtype is None or not x.is_integer, "it negates integers")
    require(not trace.context.kinds.isdisjoint(("onnx.Concat", "torch.aten.cat")), "nothing is concatenated")
    written = trace.node.results[0].type
    type = type_of(fact) if trace.node.is_onnx else written
    return Tensor(trace.build.torch("aten.mul.Scalar", type or written, x.value, -1))
