"""Ops that some exporters spell out. As a Softmax, these steps can become part of an attention."""

from __future__ import annotations

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.decompositions import op
from torch_mlir_fixup.fusion.recognising import recognises


@recognises("Softmax", ending_in="Div", axis=-1)
def softmax(x: Tensor) -> Tensor:
    powers = op.Exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@recognises("Softmax", ending_in="Mul", axis=-1)
def softmax_by_a_reciprocal(x: Tensor) -> Tensor:
    powers = op.Exp(x - x.max(-1, keepdims=True))
    return powers * (1 / powers.sum(-1, keepdims=True))
