"""What the attention ops share. Inside them, tensors are [batch, heads, positions, features]."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.conditions import check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, op, tensor
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import all_of, any_of, require_rank

BECAUSE = "torch-mlir lacks it, or lowers only some of its forms"
LOWEST = float(np.finfo(np.float32).min)


def by_head(x: Tensor, heads: Size) -> Tensor:
    require_rank(x, "operand", 3)
    check_operands(x.size(2) % heads == 0, "its features must divide into its heads")
    return x.split_axis(2, heads, x.size(2) // heads).transpose(0, 2, 1, 3)


def merged(x: Tensor) -> Tensor:
    return x.transpose(0, 2, 1, 3).flatten(2)


def scores_of(query: Tensor, key: Tensor, scale: float) -> Tensor:
    factor = scale or 1 / op.Sqrt(tensor(query.size(3), "f32"))
    return query.to("f32") @ key.to("f32").transpose(0, 1, 3, 2) * factor


def check_attention_bias(bias: Tensor, query: Tensor, total: Size) -> None:
    """Only its batch and its heads may be stretched."""
    require_rank(bias, "attention bias", 4)
    stretches = [any_of(bias.size(axis) == 1, bias.size(axis) == query.size(axis)) for axis in (0, 1)]
    fits = all_of(*stretches, bias.size(2) == query.size(2), bias.size(3) == total)
    check_operands(fits, "its attention bias must have a number for each query and key")
