"""A Where whose condition is the same everywhere."""

from __future__ import annotations

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Where", because="torch-mlir folds it to a constant of dynamic size, which is invalid")
def constant_choice(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    result = Tensor(current().node.results[0])
    require(not result.is_static, "its sizes are static")
    taken = chosen if _only_value(condition) else other
    sizes = broadcast_shape([condition, chosen, other])
    return taken if taken.dims == result.dims else taken.expand(*sizes)


def _only_value(condition: Tensor) -> bool:
    known, source = condition.constant, condition.value.producer
    if known is None and source and source.kind == "onnx.ConstantOfShape":
        known = source.attrs["value"].array()
    if known is None or known.any() != known.all():
        decline("its condition may vary")
    return bool(known.all())
