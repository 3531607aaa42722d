"""Other operands for one compiled op: edge values, sizes of 0 and 1, and what does not fit."""

import numpy as np

from fuzz_ops.case import CONSTANT
from fuzz_ops.values import random_item
from fuzz_values.kinds import SUMMING

_SIZES = [0, 0, 1, 1, 1, 2, 3, 5, 9, 17]
_PLAIN = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, 1.5, 2.5, 0.1, -0.7]
_NON_FINITE = [np.nan, np.inf, -np.inf]


def other_operands(case, forms, rng):
    """They fit the model that `forms` describe, in rank, type and static sizes."""
    operands = list(case.operands)
    inputs = [index for index in case.tensor_positions if forms[index] != CONSTANT]
    if rng.random() < 0.5:
        _resize(operands, {index: forms[index] for index in inputs}, rng)
    fill = rng.choice([_as_it_is, _plain, _plain, _wide, _wide, _one_edge, _one_edge])
    for index in inputs:
        if index == inputs[0] or rng.random() < 0.5:
            with np.errstate(all="ignore"):
                operands[index] = fill(operands[index].copy(), case.op in SUMMING, rng)
    return operands


def _resize(operands, open_axes, rng):
    """Sizes that are equal often have to be, so they mostly change together."""
    places = [(index, axis) for index, axes in open_axes.items() for axis in axes]
    if not places:
        return
    first, first_axis = rng.choice(places)
    old, new = operands[first].shape[first_axis], rng.choice(_SIZES)
    alike = [(index, axis) for index, axis in places if operands[index].shape[axis] == old]
    in_place = [(index, axis) for index, axis in alike if axis == first_axis]
    chosen = rng.choice([alike, in_place, [(first, first_axis)]])
    for index in open_axes:
        shape = [new if (index, axis) in chosen else n for axis, n in enumerate(operands[index].shape)]
        if np.prod(shape) <= 20_000:
            operands[index] = np.resize(operands[index], shape)


def _filled(array, item):
    return np.resize(np.array([item() for _ in range(min(array.size, 97))], array.dtype), array.shape)


def _as_it_is(array, sums, rng):
    return array


def _plain(array, sums, rng):
    if array.dtype.kind == "f":
        return _filled(array, lambda: rng.choice([rng.choice(_PLAIN), rng.gauss(0, 2)]))
    return _filled(array, lambda: random_item(array.dtype, rng))


def _wide(array, sums, rng):
    """Whether a sum overflows hangs on its order, so its terms stay moderate."""
    if array.dtype.kind != "f":
        return _filled(array, lambda: random_item(array.dtype, rng, extreme=not sums))
    limits = np.finfo(array.dtype)
    low, high = (-6, 6) if sums else (limits.minexp + 1, limits.maxexp - 1)

    def item():
        if not sums and rng.random() < 0.2:
            return rng.choice([*_NON_FINITE, *_PLAIN, limits.max, -limits.max])
        return rng.choice([-1, 1]) * 2 ** rng.choice([rng.uniform(low, high), rng.uniform(-6, min(high, 10))])

    return _filled(array, item)


def _one_edge(array, sums, rng):
    if array.size:
        is_float = array.dtype.kind == "f"
        edge = rng.choice(_NON_FINITE) if is_float else random_item(array.dtype, rng, rng.random() < 0.3)
        array.flat[rng.randrange(array.size)] = edge
    return array
