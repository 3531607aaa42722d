"""Fourier transforms. ONNX's inference rejects the signal of rank 2 that PyTorch exports for an STFT."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Tensor, single_integer, unknown_sizes


def _bins(length: Dim, onesided: int) -> Dim:
    return ar.as_size(ar.floor_div(length, 2)) + 1 if onesided else length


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
