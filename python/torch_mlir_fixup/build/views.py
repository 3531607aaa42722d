"""Which tensors IREE reads in place from a larger one, and how to make it copy them."""

from __future__ import annotations

from collections.abc import Iterator

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.ir.graph import Node

_KEEP_THE_BUFFER = ("onnx.Reshape", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Flatten")


def has_gaps(x: Tensor) -> bool:
    """Whether IREE reads it in place from a larger tensor, of which it skips columns or rows."""
    return any(_leaves_gaps(cut, part) for cut, part in _cuts(x, _KEEP_THE_BUFFER))


def takes_steps(x: Tensor) -> bool:
    """Whether its elements are those of a Slice with steps, in any order."""
    return any(_has_steps(cut) for cut, _ in _cuts(x, (*_KEEP_THE_BUFFER, "onnx.Transpose")))


def _cuts(x: Tensor, seen_through: tuple[str, ...]) -> Iterator[tuple[Node, Tensor]]:
    """The ops that lead from a buffer to this view of it, the last first, each with its result."""
    while (source := x.value.producer) and x.value not in current().context.constants:
        is_one_slice = source.kind == "onnx.Gather" and all(d == 1 for d in Tensor(source.operand(1)).dims)
        if is_one_slice or source.kind in ("onnx.Slice", "onnx.Split"):
            yield source, x
        elif source.kind not in seen_through:
            return
        x = Tensor(source.operand(0))


def _leaves_gaps(cut: Node, part: Tensor) -> bool:
    whole = Tensor(cut.operand(0))
    if cut.kind == "onnx.Gather":
        return bool(cut.attrs.get("axis", 0) % whole.rank)
    return _has_steps(cut) or part.dims[1:] != whole.dims[1:]


def _has_steps(cut: Node) -> bool:
    steps = cut.optional_operand(4)
    return steps is not None and set(steps.tensor.integers or ()) != {1}


def stored(x: Tensor) -> Tensor:
    """A copy in a buffer of its own, which IREE does not fuse with what comes before."""
    return pad(x, {0: (0, 1)}).cut(0, 0, x.size(0))
