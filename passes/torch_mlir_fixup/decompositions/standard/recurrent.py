"""RNN, GRU and LSTM as one Loop over time, for both directions at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch_mlir_fixup.build.arrays import arange, clamp, flip, full, split, stack
from torch_mlir_fixup.build.conditions import always_holds, check_operands
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.decompositions import decomposes, op, require, scan
from torch_mlir_fixup.decompositions.standard.quantization import fake_quantized

_BECAUSE = "torch-mlir ignores lengths, peepholes and clipping, and fails on dynamic sizes"
_UNROLLED_STEPS = 4
RUNS_BACKWARDS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
State = tuple[Tensor, ...]
# From the projected input of one step and the state, the next state. The first of it is the output.
Cell = Callable[[Tensor, State], State]

# Each activation, with the defaults of the parameters that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (op.Relu, ()),
    "tanh": (op.Tanh, ()),
    "sigmoid": (op.Sigmoid, ()),
    "softsign": (op.Softsign, ()),
    "softplus": (op.Softplus, ()),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (0, 0)),
    "leakyrelu": (lambda x, alpha: op.LeakyRelu(x, alpha=alpha), (0.01,)),
    "thresholdedrelu": (lambda x, alpha: op.Where(x > alpha, x, 0), (1,)),
    "scaledtanh": (lambda x, alpha, beta: alpha * op.Tanh(beta * x), (0, 0)),
    "hardsigmoid": (lambda x, alpha, beta: clamp(alpha * x + beta, 0, 1), (0.2, 0.5)),
    "elu": (lambda x, alpha: op.Elu(x, alpha=alpha), (1,)),
}


class _Layer:
    """What the three ops share. Tensors are [directions, batch, features], with time before that."""

    def __init__(
        self,
        defaults: Sequence[str],
        *,
        direction: str = "forward",
        layout: int = 0,
        hidden_size: int = 0,
        clip: float | None = None,
        activations: Sequence[str] = (),
        activation_alpha: Sequence[float] = (),
        activation_beta: Sequence[float] = (),
    ) -> None:
        self._runs_backwards = RUNS_BACKWARDS[direction]
        self._layout, self._clip, self._per_direction = layout, clip, len(defaults)
        supplies = [list(activation_alpha), list(activation_beta)]
        self._activations: list[tuple[str, tuple[float, ...]]] = []
        for name in activations or [*defaults] * len(self._runs_backwards):
            require(name.lower() in _ACTIVATIONS, f"it has the unknown activation '{name}'")
            wanted = zip(supplies, _ACTIVATIONS[name.lower()][1])
            parameters = tuple(given.pop(0) if given else default for given, default in wanted)
            self._activations.append((name.lower(), parameters))

    def activate(self, index: int, x: Tensor, clips: bool = True) -> Tensor:
        if clips and self._clip is not None:
            x = clamp(x, -self._clip, self._clip)
        chosen = self._activations[index :: self._per_direction][: len(self._runs_backwards)]
        if len(set(chosen)) == 1:
            return _ACTIVATIONS[chosen[0][0]][0](x, *chosen[0][1])
        return stack([_ACTIVATIONS[name][0](x[side], *given) for side, (name, given) in enumerate(chosen)], 0)

    def project(self, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        """One product for all steps: [time, batch, directions, gates]."""
        x = x.transpose(1, 0, 2) if self._layout else x
        result = x.flatten(0, 1) @ weights.flatten(0, 1).T
        result = result if bias is None else result + bias.flatten()
        return result.reshape(x.size(0), x.size(1), *weights.shape[:2])

    def run(
        self, cell: Cell, inputs: Tensor, starts: Sequence[Tensor | None], lengths: Tensor | None, width: Size
    ) -> tuple[Tensor, ...]:
        steps, batch, directions, _ = inputs.shape
        state = tuple(self._first(start, [directions, batch, width], inputs.dtype) for start in starts)
        inputs = self._in_running_order(inputs.transpose(0, 2, 1, 3))
        is_live = None
        if lengths is not None:
            lengths = lengths.to("si64").reshape(batch)
            check_operands(
                (lengths >= 0) & (lengths <= steps), "its lengths must lie between 0 and the longest"
            )
            times = self._in_running_order(arange(steps)[:, None].expand(1, directions))
            is_live = (times[:, :, None] < lengths)[..., None]

        def step(time: Size, before: State) -> tuple[State, Tensor]:
            after = cell(inputs[time], before)
            if is_live is None:
                return after, after[0]
            held = tuple(op.Where(is_live[time], new, old) for new, old in zip(after, before))
            return held, op.Where(is_live[time], after[0], 0)

        state, outputs = _over_time(step, state, steps)
        outputs = self._in_running_order(outputs.reshape(steps, directions, batch, width))
        state = tuple(last_state(last, lengths, steps) for last in state)
        if self._layout:
            return outputs.transpose(2, 0, 1, 3), *(last.transpose(1, 0, 2) for last in state)
        return outputs, *state

    def _first(self, start: Tensor | None, sizes: list[Size], dtype: str) -> Tensor:
        if start is None:
            return full(sizes, 0, dtype)
        start = start.transpose(1, 0, 2) if self._layout else start
        return start.reshape(*sizes)

    def _in_running_order(self, x: Tensor) -> Tensor:
        if not any(self._runs_backwards):
            return x
        sides = [
            flip(x[:, side], 0) if back else x[:, side] for side, back in enumerate(self._runs_backwards)
        ]
        return stack(sides, 1)


def last_state(state: Tensor, lengths: Tensor | None, steps: Size) -> Tensor:
    """onnxruntime does not pass on the first state of an empty row."""
    has_steps = steps > 0 if lengths is None else lengths[:, None] > 0
    return state if always_holds(has_steps) else op.Where(has_steps, state, 0)


def _over_time(
    step: Callable[[Size, State], tuple[State, Tensor]], state: State, steps: Size
) -> tuple[Any, Any]:
    if not (isinstance(steps, int) and 0 < steps <= _UNROLLED_STEPS):
        return scan(step, state, trips=steps)
    outputs = []
    for time in range(steps):
        state, output = step(time, state)
        outputs.append(output)
    return state, stack(outputs, 0)


def _summed(bias: Tensor | None) -> Tensor | None:
    return None if bias is None else op.Add(*split(bias, 2))


@decomposes("RNN", because=_BECAUSE)
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    start: Tensor | None,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    layer, recurrence = _Layer(["tanh"], **attrs), r.transpose(0, 2, 1)

    def cell(inputs: Tensor, state: State) -> State:
        return (layer.activate(0, inputs + state[0] @ recurrence),)

    return layer.run(cell, layer.project(x, w, _summed(bias)), [start], lengths, r.size(2))


@decomposes("GRU", because=_BECAUSE)
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    start: Tensor | None,
    *,
    linear_before_reset: int,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    layer, recurrence, width = _Layer(["sigmoid", "tanh"], **attrs), r.transpose(0, 2, 1), r.size(2)
    bias = full([r.size(0), 6 * width], 0, x.dtype) if bias is None else bias
    input_bias, state_bias = split(bias, 2)
    state_bias = state_bias[:, None]
    for_gates = recurrence if linear_before_reset else recurrence[..., : 2 * width]
    for_candidate = recurrence[..., 2 * width :]

    def cell(inputs: Tensor, state: State) -> State:
        (hidden,) = state
        fed_back = hidden @ for_gates + state_bias[..., : for_gates.size(2)]
        x_update, x_reset, x_new = split(inputs, 3)
        update = layer.activate(0, x_update + fed_back[..., :width])
        reset = layer.activate(0, x_reset + fed_back[..., width : 2 * width])
        if linear_before_reset:
            recalled = reset * fed_back[..., 2 * width :]
        else:
            recalled = (reset * hidden) @ for_candidate + state_bias[..., 2 * width :]
        return ((1 - update) * layer.activate(1, x_new + recalled) + update * hidden,)

    return layer.run(cell, layer.project(x, w, input_bias), [start], lengths, width)


def _lstm_cell(
    layer: _Layer, feed_back: Callable[[Tensor], Tensor], peepholes: Tensor | None, couples: int
) -> Cell:
    peeks = None if peepholes is None else split(peepholes[:, None], 3)

    def cell(inputs: Tensor, state: State) -> State:
        hidden, memory = state
        keep_in, let_out, forget, new = map(op.Add, split(inputs, 4), split(feed_back(hidden), 4))
        if peeks:
            keep_in, forget = keep_in + peeks[0] * memory, forget + peeks[2] * memory
        keep_in = layer.activate(0, keep_in)
        forget = 1 - keep_in if couples else layer.activate(0, forget)
        memory = forget * memory + keep_in * layer.activate(1, new)
        let_out = layer.activate(0, let_out + peeks[1] * memory if peeks else let_out)
        return let_out * layer.activate(2, memory, clips=False), memory

    return cell


@decomposes("LSTM", because=_BECAUSE)
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    first_hidden: Tensor | None,
    first_memory: Tensor | None,
    peepholes: Tensor | None,
    *,
    input_forget: int,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    layer, recurrence = _Layer(["sigmoid", "tanh", "tanh"], **attrs), r.transpose(0, 2, 1)
    cell = _lstm_cell(layer, lambda hidden: hidden @ recurrence, peepholes, input_forget)
    return layer.run(
        cell, layer.project(x, w, _summed(bias)), [first_hidden, first_memory], lengths, r.size(2)
    )


def real_weights(weights: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """Those of a DynamicQuantizeLSTM, in the type and the layout of an LSTM's."""
    scale, zero = (y.reshape(weights.size(0), 1, -1).to("f32") for y in (scale, zero))
    return ((weights.to("f32") - zero) * scale).transpose(0, 2, 1)


@decomposes("com.microsoft.DynamicQuantizeLSTM", because="torch-mlir cannot lower it")
def dynamic_quantize_lstm(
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
    *,
    input_forget: int = 0,
    **attrs: Any,
) -> tuple[Tensor, ...]:
    require(lengths is None, "the range that it quantises for rows of several lengths is not specified")
    layer = _Layer(["sigmoid", "tanh", "tanh"], **attrs)
    recurrence = real_weights(r, r_scale, r_zero).transpose(0, 2, 1)
    cell = _lstm_cell(
        layer, lambda hidden: fake_quantized(hidden, [1, 2]) @ recurrence, peepholes, input_forget
    )
    inputs = layer.project(fake_quantized(x), real_weights(w, w_scale, w_zero), _summed(bias))
    return layer.run(cell, inputs, [first_hidden, first_memory], None, r.size(1))
