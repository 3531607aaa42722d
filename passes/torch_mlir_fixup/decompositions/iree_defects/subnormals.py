"""Ops whose code in IREE takes no account of subnormal floats."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts.dtypes import TO_ONNX

_LEAST_NORMAL = 2.0**-126
# A factor of two to this power makes every subnormal float32 a normal one.
_SHIFT = 32
# Up to its least normal number, float16 has so many steps of this size.
_HALF_STEPS, _HALF_STEP = 2**10, 2.0**-24


def _require_subnormals(x: Tensor) -> None:
    """A decomposition that takes a logarithm or a power for its own ends knows its range."""
    trace = current()
    require(x.dtype == "f32", "it is not of float32")
    require(trace.context.processor, "its device flushes subnormal floats")
    require(not trace.node.made_by, "it is a step of another op")


@decomposes("Log", because="IREE takes a subnormal float for the least normal one")
def subnormal_log(x: Tensor) -> Tensor:
    _require_subnormals(x)
    is_small = x < _LEAST_NORMAL
    return op.Log(x * op.Where(is_small, 2.0**_SHIFT, 1.0)) - op.Where(is_small, _SHIFT * math.log(2), 0.0)


@decomposes("Exp", because="IREE rounds a subnormal result to 0, or to the least normal float")
def subnormal_exp(x: Tensor) -> Tensor:
    _require_subnormals(x)
    is_small = x < math.log(_LEAST_NORMAL) + 1
    return op.Exp(x + op.Where(is_small, float(_SHIFT), 0.0)) * op.Where(is_small, math.exp(-_SHIFT), 1.0)


@decomposes("Cast", because="without an instruction for it, IREE casts to no subnormal float16")
def subnormal_half(x: Tensor, *, to: int, **_: Any) -> Tensor:
    processor = current().context.processor
    require(to == TO_ONNX["f16"] and x.dtype in ("f32", "f64"), "it casts no wider float to float16")
    has_an_instruction = not processor or processor.architecture == "aarch64" or "f16c" in processor.features
    require(not has_an_instruction, "its device has an instruction for it")
    steps = np.arange(_HALF_STEPS + 1) * _HALF_STEP
    halves = tensor(np.concatenate([steps, -steps]).astype(np.float16))
    size = abs(x.to("f32"))
    is_small = (size > 0) & (size < _HALF_STEPS * _HALF_STEP)
    step = op.Round(op.Where(is_small, size, 0) * (1 / _HALF_STEP)).to("si64")
    return op.Where(is_small, halves.take(op.Where(x < 0, step + len(steps), step), 0), x.to("f16"))
