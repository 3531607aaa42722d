"""A Where that has nothing to choose. torch-mlir folds it to one operand, and forgets to broadcast that."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("Where", because="torch-mlir folds it to an operand of other sizes, which is invalid")
def constant_choice(condition: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    result = Tensor(current().node.results[0])
    if _are_the_same(chosen, other):
        taken = chosen
    else:
        require(not result.is_static, "its sizes are static")
        taken = chosen if _only_value(condition) else other
    sizes = broadcast_shape([condition, chosen, other])
    return taken if taken.dims == result.dims else taken.expand(*sizes)


def _are_the_same(a: Tensor, b: Tensor) -> bool:
    if a.value is b.value:
        return True
    if a.dims != b.dims or a.constant is None or b.constant is None:
        return False
    return np.asarray(a.constant).tobytes() == np.asarray(b.constant).tobytes()


def _only_value(condition: Tensor) -> bool:
    known, source = condition.constant, condition.value.producer
    if known is None and source and source.kind == "onnx.ConstantOfShape":
        known = source.attrs["value"].array()
    if known is None or known.any() != known.all():
        decline("its condition may vary")
    return bool(known.all())
