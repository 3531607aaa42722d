"""Fourier transforms. ONNX's inference rejects the signal of rank 2 that PyTorch exports for an STFT."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Tensor, single_integer, unknown_sizes


def _bins(length: Dim, onesided: int) -> Dim:
    return ar.as_size(ar.floor_div(length, 2)) + 1 if onesided else length


@rule("DFT")
def _dft(call: Call) -> Fact:
    """ONNX's inference overlooks a length that is only known at run time."""
    signal, onesided = call.tensor(0), call.int_attr("onesided", 0)
    if signal.shape is None or len(signal.shape) < 2:
        return Tensor(signal.dtype, None)
    # The inverse of half a spectrum is real.
    is_real = bool(onesided and call.int_attr("inverse", 0))
    rank, sizes = len(signal.shape), signal.shape[:-1]
    axis: Dim | None = call.int_attr("axis", 1 if call.opset < 20 else -2)
    if call.given(2):
        axis = single_integer(call.tensor(2))
    if isinstance(axis, int) and -rank <= axis < rank and axis % rank < rank - 1:
        length = ar.as_size(2 * (sizes[axis % rank] - 1)) if is_real else sizes[axis % rank]
        if call.given(1):
            length = ar.as_size(single_integer(call.tensor(1)))
        sizes = replace(sizes, axis % rank, length if is_real else _bins(length, onesided))
    elif onesided or call.given(1):
        sizes = unknown_sizes(rank - 1) or ()
    return Tensor(signal.dtype, (*sizes, 1 if is_real else 2))


@rule("STFT")
def _stft(call: Call) -> Fact:
    signal, step = call.tensor(0), single_integer(call.tensor(1))
    length = single_integer(call.tensor(3)) if call.given(3) else None
    if call.given(2) and call.tensor(2).shape:
        length = (call.tensor(2).shape or ())[0]
    if signal.shape is None or len(signal.shape) < 2 or length is None:
        return Tensor(signal.dtype, (*(unknown_sizes(3) or ()), 2))
    room = signal.shape[1] - length
    steps = None if step is None else ar.floor_div(room, step)
    frames = ar.select(ar.at_least(room, 0), ar.as_size(steps) + 1, unknown())
    bins = _bins(ar.as_size(length), call.int_attr("onesided", 1))
    return Tensor(signal.dtype, (signal.shape[0], frames, bins, 2))
