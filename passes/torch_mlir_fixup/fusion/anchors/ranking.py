"""TopK and NonMaxSuppression, by a heap."""

from __future__ import annotations

from torch_mlir_fixup.build.arrays import maximum, minimum, number
from torch_mlir_fixup.build.conditions import as_declared, keep_error
from torch_mlir_fixup.build.tensors import Tensor, tensor
from torch_mlir_fixup.decompositions import decomposes, op, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import single, with_shape
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_elements, require_floats
from torch_mlir_fixup.kernels.ranking import TopK
from torch_mlir_fixup.kernels.suppression import WORDS_OF_A_PICK, ListPicks, PickBoxes


@decomposes("TopK", because="a sorting network takes many kernels, and many times as long")
def heap_kernel(x: Tensor, k: Tensor, *, axis: int, largest: int, sorted: int) -> tuple[Tensor, Tensor]:
    require(x.dtype in ("f32", "si32", "si64"), f"it is of {x.dtype}")
    require_elements(x)
    wanted, rows = number(k), x.move_axis(axis, -1)
    require(not isinstance(wanted, int) or wanted > 0, "it takes no element")
    length = rows.size(-1)
    keep_error((wanted >= 0) & (wanted <= length), "k must not exceed the size of its axis, nor be negative")
    count = minimum(maximum(wanted, 0), length)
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
    keep_error((limit >= 0) & (limit <= 1), "its IoU threshold must lie between 0 and 1")
    operands = [boxes, scores, limit] + ([] if threshold is None else [single(threshold, "score threshold")])
    kernel = PickBoxes(machine(), bool(center_point_box), threshold is not None)
    picks = launch(kernel, operands, [images, classes, 1 + count + WORDS_OF_A_PICK * most], "si32")
    return launch(ListPicks(machine()), [picks], [picks[:, :, 0].to("si64").sum(), 3], "si64")
