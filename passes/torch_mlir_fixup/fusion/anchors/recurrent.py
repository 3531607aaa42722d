"""Recurrent layers with their default activations. The other forms stay a Loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from torch_mlir_fixup.build.arrays import concat, full, pad, stack
from torch_mlir_fixup.build.conditions import check_data
from torch_mlir_fixup.build.tensors import Size, Tensor, op, tensor
from torch_mlir_fixup.build.tracing import op_name
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.decompositions.foreign.microsoft.operands import with_shape
from torch_mlir_fixup.decompositions.standard.quantization import range_of, rounded
from torch_mlir_fixup.decompositions.standard.recurrent import RUNS_BACKWARDS, last_state
from torch_mlir_fixup.fusion.anchors.launching import launch, machine, require_floats
from torch_mlir_fixup.fusion.anchors.panels import is_weight
from torch_mlir_fixup.fusion.anchors.quantized import with_flipped_signs
from torch_mlir_fixup.kernels.recurrence import GATES, MORE_PLANES, Cell, Recurrence

_DEFAULTS = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"], "RNN": ["tanh"]}
_BECAUSE = "a Loop would launch several small kernels for each step"


@decomposes(*_DEFAULTS, because=_BECAUSE)
def recurrent_kernel(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    first_hidden: Tensor | None,
    first_memory: Tensor | None,
    *,
    linear_before_reset: int = 0,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    require_floats(x, w, r)
    require(x.rank == w.rank == r.rank == 3, "its operands do not fit")
    require(is_weight(r), "its weights come at run time")
    cells: dict[str, Cell] = {
        "LSTM": "lstm",
        "RNN": "rnn",
        "GRU": "gru" if linear_before_reset else "gru_reset_first",
    }
    units = r.static_size(-1) or 0
    require(
        w.dims[:2] == r.dims[:2] and r.dims[1] == GATES[cells[op_name()]] * units, "its weights do not fit"
    )
    weights = _Weights(x @ w.flatten(0, 1).T, _in_panels(r, units), units)
    return _layer(op_name(), cells[op_name()], weights, bias, lengths, first_hidden, first_memory, **attrs)


@decomposes("com.microsoft.DynamicQuantizeLSTM", because=_BECAUSE)
def quantized_lstm_kernel(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    first_hidden: Tensor | None,
    first_memory: Tensor | None,
    peepholes: Tensor | None,
    w_scale: Tensor,
    w_zero: Tensor,
    r_scale: Tensor,
    r_zero: Tensor,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    require(lengths is None and peepholes is None, "it has a rare form")
    require(all(map(is_weight, (r, r_scale, r_zero))), "its weights come at run time")
    require_floats(x)
    require(x.rank == w.rank == r.rank == 3 and w.is_static, "its operands do not fit")
    sides, units, width = r.value.tensor.static_shape or ()
    require(w.dims[::2] == (sides, width) and width == 4 * units, "its weights do not fit")
    require(units and not units % 2, "its hidden size is odd")
    scale, zero = range_of(x)
    columns = w.transpose(1, 0, 2).flatten(1)
    steps, zeros = rounded(x / scale, zero, "ui8"), _by_column(w_zero, sides, width)
    inputs = op.MatMulInteger(steps, columns, zero.to("ui8"), zeros).to("f32")
    inputs = inputs * (scale * _by_column(w_scale, sides, width))
    middle = 128 * (r.dtype == "ui8")
    panels = _in_panels((with_flipped_signs(r) if middle else r).transpose(0, 2, 1), units)
    panels = panels.split_axis(-2, units // 2, 2).move_axis(-2, -1)
    parameters = stack(
        [_by_column(r_scale, sides, width), _by_column(r_zero, sides, width).to("f32") - middle], 0
    )
    weights = _Weights(inputs, panels, units, parameters)
    return _layer("LSTM", "quantized_lstm", weights, bias, None, first_hidden, first_memory, **attrs)


def _by_column(parameter: Tensor, sides: int, width: int) -> Tensor:
    if (known := parameter.constant) is not None and known.size in (sides, sides * width):
        return tensor(np.broadcast_to(known.reshape(sides, -1), (sides, width)).ravel())
    return parameter.reshape(sides, -1).expand(sides, width).flatten()


class _Weights(NamedTuple):
    """The inputs times theirs, and those of the hidden state as `Recurrence` takes them."""

    inputs: Tensor
    panels: Tensor
    units: int
    quantization: Tensor | None = None


def _layer(
    name: str,
    cell: Cell,
    weights: _Weights,
    bias: Tensor | None,
    lengths: Tensor | None,
    first_hidden: Tensor | None,
    first_memory: Tensor | None,
    *,
    direction: str = "forward",
    layout: int = 0,
    hidden_size: int = 0,
    input_forget: int = 0,
    activations: Sequence[str] = (),
    **others: Any,
) -> tuple[Tensor, ...]:
    sides = tuple(RUNS_BACKWARDS[direction])
    is_default = [own.lower() for own in activations] in ([], _DEFAULTS[name] * len(sides))
    require(is_default and not (input_forget or layout or others), "it has a rare form")
    units, width = weights.units, GATES[cell] * weights.units
    require(weights.panels.dims[0] == len(sides) and hidden_size in (0, units), "its weights do not fit")
    require(bias is None or bias.dims == (len(sides), 2 * width), "its bias may not fit")
    steps, batch, _ = weights.inputs.shape
    bias = full([len(sides), 2 * width], 0, "f32") if bias is None else bias
    # A GRU's reset gate also scales the last part of its bias.
    shared = width - units if name == "GRU" else width
    summed = concat(
        [bias[:, :shared] + bias[:, width : width + shared], bias[:, shared:width]][: 1 + (shared < width)], 1
    )
    inputs = (weights.inputs + summed.flatten()).split_axis(-1, len(sides), width)
    starts = [first_hidden, first_memory][: 2 if name == "LSTM" else 1]
    operands = [
        inputs,
        weights.panels,
        stack([_first(start, len(sides), batch, units) for start in starts], 0),
    ]
    if lengths is not None:
        lengths = with_shape(lengths, "lengths", batch).to("si64")
        check_data((lengths >= 0) & (lengths <= steps), "its lengths must lie between 0 and the longest")
        operands.append(lengths)
    if name == "GRU":
        operands.append(bias[:, width + shared :])
    if weights.quantization is not None:
        operands.append(weights.quantization)
    kernel = Recurrence(machine(), cell, units, sides, lengths is not None)
    planes = launch(kernel, operands, [steps + MORE_PLANES, len(sides), batch, units])
    states = [last_state(planes[index - MORE_PLANES], lengths, steps) for index in range(len(starts))]
    return planes[:steps], *states


def _first(start: Tensor | None, *sizes: Size) -> Tensor:
    return full(sizes, 0, "f32") if start is None else with_shape(start, "first state", *sizes)


def _in_panels(r: Tensor, units: int) -> Tensor:
    lanes = machine().lanes
    by_gate = pad(r.split_axis(1, r.size(1) // units, units), {2: (0, -units % lanes)})
    return by_gate.split_axis(2, by_gate.size(2) // lanes, lanes).transpose(0, 2, 1, 4, 3)
