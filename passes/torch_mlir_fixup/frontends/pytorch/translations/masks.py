"""Ops that ask which elements are set."""

from __future__ import annotations

import math
from typing import Any

import torch

from torch_mlir_fixup.frontends.pytorch.translations.values import Value, known, type_of, where


def any_of(x: Value, dim: Any = None, keepdim: Any = False) -> Value:
    """One exporter sums the numbers themselves, and the other finds a true one among none."""
    return _as_result(_has_any(x.to(torch.bool), x.rank, known(dim), known(keepdim)), x)


def all_of(x: Value, dim: Any = None, keepdim: Any = False) -> Value:
    return _as_result(~_has_any(~x.to(torch.bool), x.rank, known(dim), known(keepdim)), x)


def _has_any(mask: Value, rank: int | None, dim: int | list[int] | None, keepdim: bool) -> Value:
    if rank == 0 or dim == []:
        return mask.op("Identity")
    axes = [dim] if isinstance(dim, int) else dim or []
    return mask.to(torch.int64).sum(axes, keepdim) > 0


def _as_result(answer: Value, x: Value) -> Value:
    return answer.to(torch.uint8) if x.dtype == torch.uint8 else answer


def attention(query: Value, key: Value, value: Value, mask: Value | None = None, *options: Any) -> Value:
    """A query that may attend to no key gives zeros. The exporters give NaN, or the mean of the values."""
    if mask is None:
        return query.graph.stock(query, key, value, mask, *options)
    if type_of(mask) == torch.bool:
        allowed, bias = mask, where(mask, query.like(0), -math.inf)
    else:
        allowed, bias = ~mask.equals(-math.inf), mask
    attended = query.graph.stock(query, key, value, bias, *options)
    return where(_has_any(allowed, mask.rank, -1, keepdim=True), attended, query.like(0))
