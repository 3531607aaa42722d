"""Weights in the layout that IREE multiplies fastest, made once while importing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.ir.constants import Constant


def constant_of(x: Tensor) -> Constant:
    source = x.value.producer
    if not (source and source.kind == "onnx.Constant" and "value" in source.attrs and x.dtype in TO_NUMPY):
        decline("its operand is no constant")
    constant: Constant = source.attrs["value"]
    return constant


@decomposes(
    "Transpose", "Reshape", "Unsqueeze", "Squeeze", because="IREE moves weights on every run inside an If"
)
def constant_layout(x: Tensor, *_: Tensor | None, perm: Sequence[int] = (), allowzero: int = 0) -> Tensor:
    old, node = constant_of(x), current().node
    shape = node.results[0].tensor.static_shape
    if shape is None or old.attribute is not None:
        decline("its result has dynamic sizes, or its operand is part of the MLIR")

    def read() -> bytes:
        array = np.asarray(old.array())
        return (array.transpose(perm or None) if node.op == "onnx.Transpose" else array).tobytes()

    return op.Constant(value=Constant(old.dtype, shape, read, old.name))


@decomposes("Gemm", because="IREE multiplies slower by transposed weights")
def gemm_layout(a: Tensor, b: Tensor, c: Tensor | None, *, transB: int, **attrs: Any) -> Tensor:
    require(transB, "its weights are not transposed")
    constant_of(b)
    return op.Gemm(a, b.T, c, **attrs)
