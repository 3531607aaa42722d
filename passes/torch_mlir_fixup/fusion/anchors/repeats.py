"""A Tile as a broadcast, which a formula reads with no division."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import maximum, numbers
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.fusion.anchors.launching import require_elements


@decomposes("Tile", because="IREE's own copy is several times slower", name="copy-kernels")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    require_elements(x, Tensor(current().node.results[0]))
    items = repeats.value.tensor.integers or []
    require(len(items) == x.rank > 0 and not any(map(ar.may_be_data, items)), "its counts come from the data")
    require(x.value.tensor.data is None and x.value not in current().context.constants, "it is of constants")
    counts = [maximum(count, 0) for count in numbers(repeats)]
    wide = op.Unsqueeze(x, list(range(0, 2 * x.rank, 2))).expand(
        *(size for count in counts for size in (count, 1))
    )
    return wide.reshape(*(size * count for size, count in zip(x.shape, counts)))
