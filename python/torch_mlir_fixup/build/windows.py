"""The sliding windows of convolutions and pools, with onnxruntime's padding and counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch_mlir_fixup.build.arrays import arange, ceil_div, maximum, pad, where
from torch_mlir_fixup.build.conditions import decline, refuse, require
from torch_mlir_fixup.build.tensors import Operand, Size, Tensor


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
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def reach(self) -> Size:
        """The length, padding included, that the windows cover."""
        return (self.count - 1) * self.stride + self.span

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
    kernel: Sequence[Any],
    *,
    auto_pad: str = "NOTSET",
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    ceil_mode: int = 0,
    is_pool: bool = False,
) -> list[Window]:
    """The keywords are the op's attributes. With explicit pads, a Conv's `kernel` may be dynamic."""
    windows = []
    for index, taps in enumerate(kernel):
        size = x.size(index + 2)
        stride = strides[index] if strides else 1
        dilation = dilations[index] if dilations else 1
        span = (taps - 1) * dilation + 1
        before: Size = 0
        after: Size = 0
        if auto_pad.startswith("SAME"):
            require(isinstance(taps, int), "its kernel has a dynamic size")
            # onnxruntime pads a pool as if it had no dilation.
            covered = taps if is_pool else span
            total, least = same_padding(size, covered, stride), least_unshifted(auto_pad, is_pool)
            if covered - stride < least:
                _require_unshifted(total, least)
            total = maximum(total, 0)
            before = (total + (auto_pad == "SAME_LOWER") * 1) // 2
            after = total - before
        elif pads and auto_pad != "VALID":
            before, after = pads[index], pads[index + len(kernel)]
        room = size + before + after - span
        if auto_pad.startswith("SAME") and (span == taps or not is_pool):
            count = ceil_div(size, stride)
        elif not is_pool:
            count = maximum(room + stride, 0) // stride
        else:
            steps = maximum(room + (stride - 1) * bool(ceil_mode), 0) // stride
            if ceil_mode:
                # The last window must start inside the input or the padding before it.
                steps = where(steps * stride >= size + before, steps - 1, steps)
            # onnxruntime rounds towards zero, so a window may be a little too long for the input.
            count = where(room > -stride, maximum(steps + 1, 0), 0)
        windows.append(Window(index + 2, size, taps, stride, dilation, before, after, count))
    return windows


def same_padding(size: Size, span: int, stride: int) -> Size:
    """On both sides together. A wide stride can make it negative."""
    return (ceil_div(size, stride) - 1) * stride + span - size


def least_unshifted(auto_pad: str, is_pool: bool) -> int:
    """Below this SAME padding, onnxruntime starts its first window inside the input."""
    return -1 - (auto_pad == "SAME_LOWER") - (not is_pool)


def without_skipped_ends(
    x: Tensor, spans: Sequence[int], strides: Sequence[int], auto_pad: str, is_pool: bool
) -> Tensor:
    """`x` less what negative SAME padding leaves out, so that the first window starts at its start."""
    least = least_unshifted(auto_pad, is_pool)
    for axis, (span, stride) in enumerate(zip(spans, strides), 2):
        if auto_pad.startswith("SAME") and span - stride < least:
            size = x.size(axis)
            skipped = where(size > 0, maximum(-same_padding(size, span, stride), 0), 0)
            first = maximum(skipped + least + 1, 0) // 2
            x = x.cut(axis, first, first + size - skipped)
    return x


def _require_unshifted(padding: Size, least: int) -> None:
    """A guard has cut most inputs with `without_skipped_ends`."""
    if isinstance(padding, int) and padding < least:
        refuse("its stride skips so much that onnxruntime shifts its windows", "give it explicit pads")
    require(padding >= least, "its stride skips so much that onnxruntime would shift its windows")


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
