"""The ops that pick elements by their order."""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.arrays import along, maximum, minimum, number
from torch_mlir_fixup.build.conditions import as_declared, check_operands
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.build.tracing import current, op_name
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import single, with_shape
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_elements, require_floats
from torch_mlir_fixup.fusion.elementwise import NUMBERS
from torch_mlir_fixup.kernels.ranking import TopK
from torch_mlir_fixup.kernels.sorting import SortByDigits, TruePositions
from torch_mlir_fixup.kernels.suppression import WORDS_OF_A_PICK, ListPicks, PickBoxes

_SHORTEST_SORTED_BY_DIGITS = 256
_BY_REDUCTIONS = "IREE searches an element at a time"
_NOWHERE = 2**31 - 1


@decomposes("TopK", because="a sorting network takes many kernels, and many times as long")
def heap_kernel(x: Tensor, k: Tensor, *, axis: int, largest: int, sorted: int) -> tuple[Tensor, Tensor]:
    require(x.dtype in ("f32", "si32", "si64"), f"it is of {x.dtype}")
    require_elements(x)
    wanted, rows = number(k), x.move_axis(axis, -1)
    require(not isinstance(wanted, int) or wanted > 0, "it takes no element")
    length = rows.size(-1)
    check_operands(
        (wanted >= 0) & (wanted <= length), "k must not exceed the size of its axis, nor be negative"
    )
    count = minimum(maximum(wanted, 0), length)
    is_long = rows.rank == 1 or (rows.static_size(-1) or 0) >= _SHORTEST_SORTED_BY_DIGITS
    if is_long and k.value.tensor.integers == [rows.dims[-1]]:
        places = launch(SortByDigits(machine(), largest == 1), [rows], rows.shape, "si32").to("si64")
    else:
        places = launch(TopK(machine(), largest == 1), [rows], [*rows.shape[:-1], count], "si32").to("si64")
    values = op.GatherElements(rows, places, axis=-1)
    return as_declared(values.move_axis(-1, axis)), as_declared(places.move_axis(-1, axis))


@decomposes("NonMaxSuppression", because="a Loop would sort and compare all boxes on each trip")
def suppression_kernel(
    boxes: Tensor,
    scores: Tensor,
    cap: Tensor | None,
    overlap: Tensor | None,
    threshold: Tensor | None,
    *,
    center_point_box: int,
) -> Tensor:
    """Between its two kernels, the host reads how many boxes are kept."""
    require_floats(boxes, scores)
    require(boxes.rank == scores.rank == 3, "its operands do not fit")
    images, classes, count = scores.shape
    boxes = with_shape(boxes, "boxes", images, count, 4)
    most = minimum(maximum(0 if cap is None else number(cap), 0), count)
    limit = tensor(0.0) if overlap is None else single(overlap, "IoU threshold")
    check_operands((limit >= 0) & (limit <= 1), "its IoU threshold must lie between 0 and 1")
    operands = [boxes, scores, limit] + ([] if threshold is None else [single(threshold, "score threshold")])
    kernel = PickBoxes(machine(), bool(center_point_box), threshold is not None)
    picks = launch(kernel, operands, [images, classes, 1 + count + WORDS_OF_A_PICK * most], "si32")
    return launch(ListPicks(machine()), [picks], [picks[:, :, 0].to("si64").sum(), 3], "si64")


@decomposes("ArgMax", "ArgMin", because=_BY_REDUCTIONS, name="extreme-by-reductions")
def arg_extreme(x: Tensor, *, axis: int, keepdims: int, select_last_index: int) -> Tensor:
    """The best element first, and then the first or the last place that has it. A NaN is never the best."""
    require(x.dtype in NUMBERS and x.rank, f"it is of {x.dtype}, or has no axis")
    require_elements(x)
    require(x.value not in current().context.from_sizes, "it is of sizes or constants")
    length, is_max = x.size(axis), op_name() != "ArgMin"
    check_operands(length < 2**31, "its axis must be shorter than 2**31")
    ordered = x if x.is_integer else op.Where(op.IsNaN(x), -np.inf if is_max else np.inf, x)
    is_best = x == ordered.reduce("Max" if is_max else "Min", axis, keepdims=True)
    places = along(op.Range(tensor(0, "si32"), tensor(length, "si32"), tensor(1, "si32")), axis, x.rank)
    if select_last_index:
        return op.Where(is_best, places, 0).max(axis, bool(keepdims)).to("si64")
    first = op.Where(is_best, places, _NOWHERE).min(axis, bool(keepdims))
    return op.Where(first == _NOWHERE, 0, first).to("si64")


@decomposes("Hardmax", because=_BY_REDUCTIONS, name="extreme-by-reductions")
def hardmax(x: Tensor, *, axis: int) -> Tensor:
    require_floats(x)
    require(isinstance(size := x.size(axis), int), "its axis may be empty")
    places = along(op.Range(tensor(0, "si32"), tensor(size, "si32"), tensor(1, "si32")), axis, x.rank)
    return (places == op.ArgMax(x, axis=axis, keepdims=1).to("si32")).to("f32")


@decomposes("NonZero", because="a running sum and a scatter take several times as long")
def positions_kernel(x: Tensor) -> Tensor:
    require(x.rank == 1 and x.dtype == "i1", "it is no vector of booleans")
    require_elements(x)
    found = launch(TruePositions(machine()), [x], [x.size(0) + 1], "si64")
    return found[1 : 1 + minimum(maximum(found[0], 0), x.size(0))][None]
