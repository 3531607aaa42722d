"""The sliding windows of convolutions and pools, with onnxruntime's padding and counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from torch_mlir_fixup.build.arrays import arange, ceil_div, maximum, pad, where
from torch_mlir_fixup.build.conditions import decline, require
from torch_mlir_fixup.build.tensors import Operand, Size, Tensor, is_never_negative


@dataclass(frozen=True, eq=False)
class Window:
    """`count` windows along one axis of length `size`. `before` and `after` are the model's padding."""

    axis: int
    size: Size
    taps: int
    stride: int
    dilation: int
    before: Size
    after: Size
    count: Size

    @property
    def reach(self) -> Size:
        """The length, padding included, that the windows cover."""
        return (self.count - 1) * self.stride + (self.taps - 1) * self.dilation + 1

    def positions(self) -> Tensor:
        """[count, taps], counted from the start of the padding."""
        return arange(self.count)[:, None] * self.stride + arange(self.taps) * self.dilation


def static_kernel(weights: Tensor) -> list[int]:
    kernel = [size for size in weights.dims[2:] if isinstance(size, int)]
    if len(kernel) != weights.rank - 2:
        decline("its kernel has a dynamic size")
    return kernel


def windows_of(
    x: Tensor,
    kernel: Sequence[int],
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
    is_pool: bool = False,
) -> list[Window]:
    """The keywords are the op's attributes."""
    windows = []
    for index, taps in enumerate(kernel):
        size = x.size(index + 2)
        stride = strides[index] if strides else 1
        dilation = dilations[index] if dilations else 1
        span = (taps - 1) * dilation + 1
        before: Size = 0
        after: Size = 0
        if auto_pad.startswith("SAME"):
            # onnxruntime pads a pool as if it had no dilation.
            total = (ceil_div(size, stride) - 1) * stride + (taps if is_pool else span) - size
            if stride - span > 2:
                require(total >= -2, "its stride skips so much that onnxruntime would shift its windows")
            total = maximum(total, 0)
            before = (total + (auto_pad == "SAME_LOWER") * 1) // 2
            after = total - before
        elif pads and auto_pad != "VALID":
            before, after = pads[index], pads[index + len(kernel)]
        room = size + before + after - span
        if auto_pad.startswith("SAME") and (span == taps or not is_pool):
            count = ceil_div(size, stride)
        elif stride == 1 and not ceil_mode and is_never_negative(before + after + 1 - span):
            # The general form would do, but IREE can copy it into a kernel, and then fails to split that.
            count = size + (before + after + 1 - span)
        elif ceil_mode:
            steps = maximum(room + (stride - 1), 0) // stride
            # The last window must start inside the input or the padding before it.
            count = where(steps * stride >= size + before, steps, steps + 1)
        else:
            # onnxruntime rounds towards zero, so a window may be a little too long for the input.
            count = where(room > -stride, maximum(room, 0) // stride + 1, 0)
        windows.append(Window(index + 2, size, taps, stride, dilation, before, after, count))
    return windows


def padded(x: Tensor, windows: Sequence[Window], value: Operand = 0) -> Tensor:
    """`x` with enough padding for every window, and no room for one more."""
    amounts = {}
    for w in windows:
        amounts[w.axis] = w.before, w.after if w.stride == 1 else maximum(w.reach - w.before - w.size, 0)
    return pad(x, amounts, value)


def patches(x: Tensor, windows: Sequence[Window], value: Operand = 0) -> Tensor:
    """[batch, channels, *taps, *counts]: what each window sees."""
    x = padded(x, windows, value)
    for window in reversed(windows):
        x = x.take(window.positions().T, window.axis)
    taps = range(2, x.rank, 2)
    return x.transpose(0, 1, *taps, *(axis + 1 for axis in taps))


def shifted_views(x: Tensor, windows: Sequence[Window], shift: int = 0) -> list[Tensor]:
    """For each tap, what it sees of a padded `x` in every window. `shift` moves the axes."""
    views = [x]
    for window in windows:
        last = (window.count - 1) * window.stride + 1
        starts = range(0, window.taps * window.dilation, window.dilation)
        axis = window.axis + shift
        views = [view.cut(axis, start, start + last, window.stride) for view in views for start in starts]
    return [view.reshape(*_sizes(x, windows, shift)) for view in views]


def _sizes(x: Tensor, windows: Sequence[Window], shift: int) -> list[Size]:
    sizes = x.shape
    for window in windows:
        sizes[window.axis + shift] = window.count
    return sizes
