"""Which tensors IREE reads in place from a larger one, and how to make it copy them."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current

_KEEP_THE_BUFFER = ("onnx.Reshape", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Flatten")


def has_gaps(x: Tensor) -> bool:
    """Whether IREE reads it in place from a larger tensor, of which it skips columns or rows."""
    source = x.value.producer
    if source is None or x.value in current().around.constants:
        return False
    if source.kind in _KEEP_THE_BUFFER:
        return has_gaps(Tensor(source.operand(0)))
    if source.kind not in ("onnx.Gather", "onnx.Slice", "onnx.Split"):
        return False
    whole = Tensor(source.operand(0))
    if source.kind == "onnx.Gather":
        is_one_slice = all(dim == 1 for dim in Tensor(source.operand(1)).dims)
        return is_one_slice and (source.attrs.get("axis", 0) % whole.rank > 0 or has_gaps(whole))
    steps = source.optional_operand(4)
    takes_steps = steps is not None and set(steps.tensor.integers or ()) != {1}
    return takes_steps or x.dims[1:] != whole.dims[1:] or has_gaps(whole)


def stored(x: Tensor) -> Tensor:
    """A copy in a buffer of its own, which IREE does not fuse with what comes before."""
    return pad(x, {0: (0, 1)}).cut(0, 0, x.size(0))
