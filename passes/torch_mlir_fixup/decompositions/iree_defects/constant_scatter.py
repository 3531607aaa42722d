"""IREE can store a scatter's indices in place of its updates if both are constant, with no error.

It hoists one op that yields both, and then takes the two results for the same global. Indices that read
the data are not hoisted.
"""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.build.tensors import Tensor, emit
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, require


@decomposes("ScatterElements", "ScatterND", because="IREE confuses constant indices with constant updates")
def constant_scatter(data: Tensor, indices: Tensor, updates: Tensor, **attrs: Any) -> Tensor:
    constants = current().context.constants
    require(constants.issuperset((indices.value, updates.value)), "its indices or updates come at run time")
    require(data.value not in constants, "its data is constant too")
    require(updates.is_static and 0 not in updates.dims, "it may have no update, and then no data")
    # False, in a form that IREE does not fold. Data that takes an update has a first element.
    first = data[(0,) * data.rank].to("f32")
    never = (first < 0) & (first > 0)
    name = op_name()
    return emit(name, data, indices + never.to(indices.dtype), updates, **attrs)[0]
