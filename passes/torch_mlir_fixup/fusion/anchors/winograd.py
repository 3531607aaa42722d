"""Which Convs are computed by Winograd's method, and how their weights lie for that."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from torch_mlir_fixup.build.arrays import pad
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.windows import Window
from torch_mlir_fixup.devices.cpus import Tile
from torch_mlir_fixup.fusion.anchors.launching import machine
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.kernels.winograd import FEWEST_CHANNELS, FEWEST_TRANSFORMED_PATCHES, Winograd
from torch_mlir_fixup.kernels.winograd_images import WinogradConv
from torch_mlir_fixup.kernels.winograd_lines import WinogradLine

_FEWEST_FILTERS_OF_AN_IMAGE = 8
# By the number of axes. A wider one leaves most of each patch outside a usual image, or signal.
_WIDEST_DILATION = {1: 16, 2: 4}
# Four taps would gain little, and many would take much scratch memory.
_TAPS_OF_A_LINE = (3, *range(5, 17))
_SAME_NUMBERS = ("Cast", "Gather", "Pad", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_SHORT_FRACTION = 2**-8


def by_winograd(
    weights: Tensor, by_group: Tensor, windows: Sequence[Window], tile: Tile, is_whole: bool
) -> tuple[Winograd, Tensor] | None:
    """The kernel and its weights. `by_group` is [groups, *taps, channels, filters]. The pads are static."""
    filters, channels, *taps = weights.value.tensor.static_shape or (0, 0)
    is_alone = by_group.dims[0] == 1
    is_image = taps == [3, 3] and filters >= _FEWEST_FILTERS_OF_AN_IMAGE and (is_alone or is_whole)
    is_line = len(taps) == 1 and taps[0] in _TAPS_OF_A_LINE and filters >= FEWEST_CHANNELS and is_alone
    if not (is_image or is_line) or channels < FEWEST_CHANNELS:
        return None
    if not all(_fills_patches(window, len(windows)) for window in windows) or _may_sum_exactly(weights):
        return None
    dilations = tuple(window.dilation for window in windows)
    befores = tuple(window.before for window in windows if isinstance(window.before, int))
    if is_image:
        return WinogradConv(machine(), tile, is_whole, dilations, befores), by_group.move_axis(-2, 1)
    count = -(-taps[0] // 3)
    triples = pad(by_group, {1: (0, 3 * count - taps[0])}).reshape(1, count, 3, channels, filters)
    kernel = WinogradLine(machine(), tile, is_whole, dilations, befores, taps[0])
    return kernel, triples.move_axis(2, 3).reshape(1, count * channels, 3, filters)


def _fills_patches(window: Window, rank: int) -> bool:
    patches = max(window.dilation, FEWEST_TRANSFORMED_PATCHES[1] if rank == 1 else 1)
    is_short = isinstance(window.count, int) and window.count < 4 * patches
    return window.stride == 1 and window.dilation <= _WIDEST_DILATION[rank] and not is_short


def _may_sum_exactly(weights: Tensor) -> bool:
    """A Conv that counts, as over a mask, has weights of few bits. An Equal may follow it."""
    source = weights.value.producer
    while source and source.kind.removeprefix("onnx.") in _SAME_NUMBERS:
        source = source.operand(0).producer
    if source and source.kind == "onnx.ConstantOfShape":
        return True
    stored = source.attrs.get("value") if source and source.kind == "onnx.Constant" else None
    if not isinstance(stored, Constant):
        return False
    numbers = stored.array()
    if stored.dtype == "bf16":
        numbers = (np.frombuffer(stored.read() or b"", np.uint16).astype(np.uint32) << 16).view(np.float32)
    if numbers is None:
        return False
    with np.errstate(invalid="ignore"):
        # Trained weights show in the first few.
        return not any(np.fmod(some, _SHORT_FRACTION).any() for some in (numbers.flat[:64], numbers))
