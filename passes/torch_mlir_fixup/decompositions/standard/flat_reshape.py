"""torch-mlir guesses how several dynamic sizes map onto one: for `[?,?]` to `[-1,1]`, that the last is 1.

A wrong guess fails, or reads the wrong elements. From a flat tensor there is nothing to guess.
"""

from __future__ import annotations

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require

_DYNAMIC = -1


@decomposes("Reshape", because="torch-mlir guesses how several dynamic sizes map onto one")
def flat_reshape(x: Tensor, _: Tensor, *, allowzero: int = 0) -> Tensor:
    source, target = _sizes(x), _sizes(Tensor(current().node.results[0]))
    require(source.count(_DYNAMIC) > 1 and target.count(_DYNAMIC) <= 1, "there is nothing to guess")
    require(len(target) > 1 and 0 not in target, "its result is flat or empty")
    require(not _merges_neighbours(source, target), "it only merges neighbouring axes")
    return x.reshape(_DYNAMIC).reshape(*target)


def _sizes(x: Tensor) -> list[int]:
    return [dim if isinstance(dim, int) else _DYNAMIC for dim in x.dims]


def _merges_neighbours(source: list[int], target: list[int]) -> bool:
    """Whether all other sizes are static and stay in place. torch-mlir makes that a `flatten`."""
    extra = len(source) - len(target)
    if extra <= 0 or _DYNAMIC not in target:
        return False
    axis = target.index(_DYNAMIC)
    return [*source[:axis], _DYNAMIC, *source[axis + extra + 1 :]] == target
