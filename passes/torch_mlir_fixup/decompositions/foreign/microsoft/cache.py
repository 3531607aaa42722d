"""The cache of GroupQueryAttention: how long it gets, and where each row's new keys and queries lie in it."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.build.arrays import arange, concat, full, number, where
from torch_mlir_fixup.build.conditions import always_holds, check_data, check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor, op, product
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import Condition, all_of, any_of


@dataclass(frozen=True, eq=False)
class Step:
    """One call. `total` is the length that the model states, and `capacity` that of the cache afterwards."""

    total: Size
    capacity: Size
    is_prompt: Condition
    # [batch, 1]: how many places of the past stay, and how many places a query may see.
    kept: Tensor
    ends: Tensor
    # [batch, queries]: the place of each query.
    own: Tensor


def step_of(
    batch: Size, length: Size, added: Size, past: Tensor | None, last_positions: Tensor, total_length: Tensor
) -> Step:
    """`length` counts the queries and `added` the new keys. A layer that borrows another's cache has none."""
    past_length = 0 if past is None else past.size(2)
    check_operands(product(total_length.shape) == 1, "its total length must be one number")
    check_operands(product(last_positions.shape) == batch, "it must have a length for each row")
    total = number(total_length)
    is_prompt, has_room = total == length, total <= past_length
    check_operands(
        all_of(total > 0, total >= added, any_of(has_room, total == past_length + added)),
        "its total length must be that of its past and its new keys, or fit into its past",
    )
    check_operands(
        all_of(length > 0, any_of(added == length, added == 0), any_of(is_prompt, length == 1, batch == 1)),
        "it must have a key for each query or none, and only one row may continue with several queries",
    )
    capacity = added if past is None else where(has_room, past_length, past_length + added)
    ends = last_positions.reshape(batch, 1).to("si64") + 1
    # A first prompt starts at 0 in every row, and may end early.
    starts = ends - where(is_prompt, ends, length)
    check_data((ends > 0) & (starts >= 0), "its lengths must include its queries")
    check_data(ends <= capacity, "its lengths must lie within its cache")
    kept = starts if always_holds(added == length) else where(added == 0, ends, starts)
    return Step(total, capacity, is_prompt, kept, ends, starts + arange(length))


def appended(past: Tensor | None, new: Tensor, step: Step) -> Tensor:
    """What stays of the past, then the new places, then zeros."""
    if past is None:
        return new
    batch, heads, added, width = new.shape
    source = concat([past, new, full([batch, heads, 1, width], 0, new.dtype)], 2)
    places = arange(step.capacity)
    # Whatever the lengths are, every pick lies within the source.
    behind = past.size(2) + op.Min(places - step.kept, added)
    picks = op.Where(places < step.kept, places, behind)[:, None, :, None]
    return op.GatherElements(source, picks.expand(batch, heads, step.capacity, width), axis=2)
