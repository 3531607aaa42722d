"""What the ops of `ai.onnx.ml` ask of their operands and labels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from torch_mlir_fixup.build.conditions import refuse, require
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.facts.dtypes import STRING

LACKING = "torch-mlir cannot lower it"
NUMBERS = ("f32", "f64", "si32", "si64")

Floats = Sequence[float]
Integers = Sequence[int]
Strings = Sequence[str]


def refuse_strings() -> NoReturn:
    refuse(
        "it works on strings",
        "export the model with integer labels and categories, and translate the strings outside it",
    )


def class_labels(numbers: Integers, strings: Strings) -> Integers:
    """Labels that are strings get numbers, which will do where nothing reads the chosen label."""
    if not strings:
        return numbers
    trace = current()
    if trace.context.readers[trace.node.results[0]]:
        refuse_strings()
    return range(len(strings))


def without_string_labels(classifier: Callable[..., tuple[Tensor, Tensor]]) -> Callable[..., Any]:
    """Such a classifier computes with `class_labels`, and gives only its scores."""

    @functools.wraps(classifier)
    def with_or_without_label(x: Tensor, **attrs: Any) -> tuple[Tensor | None, Tensor]:
        label, scores = classifier(x, **attrs)
        return None if attrs.get("classlabels_strings") else label, scores

    return with_or_without_label


def require_type(x: Tensor, *dtypes: str) -> None:
    if x.dtype == STRING:
        refuse_strings()
    require(x.dtype in dtypes, f"onnxruntime does not run it on {x.dtype}")


def as_rows(x: Tensor) -> Tensor:
    """A vector is one row."""
    require(x.rank in (1, 2), "its input must be a vector or a matrix")
    return x[None] if x.rank == 1 else x


def with_features(x: Tensor, count: int) -> Tensor:
    """`x` with a last axis of this static size."""
    require(x.size(-1) == count, f"its input must have {count} features")
    return x if x.static_size(-1) == count else x.reshape(*x.shape[:-1], count)


def floats(numbers: Floats) -> Tensor:
    return tensor(np.array(numbers, np.float32))


def integers(numbers: Integers) -> Tensor:
    return tensor(np.array(numbers, np.int64))
