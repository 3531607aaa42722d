"""A recipe says how to generate the inputs of one run: their shapes, and the kind of their values."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torch_mlir_fixup.checking.inputs.contents import is_a_mask, table_sizes
from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.inputs.symbolic import Variable
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.types import Size, TensorType

# An input's name and one of its axes.
Axis = tuple[str, int]


@dataclass(frozen=True)
class Style:
    # Applied to normal samples.
    floats: Callable[[Array], Array]
    # One integer is most often a count, and many are indices.
    count: int
    indices: tuple[int, int]


STYLES = [
    Style(np.positive, 2, (0, 9)),
    Style(np.positive, 3, (0, 1)),
    Style(lambda x: np.abs(x) + 1, 5, (1, 3)),
    Style(lambda x: np.abs(np.tanh(x)), 1, (1, 1)),
    Style(lambda x: -np.abs(x), 1, (-3, 3)),
    Style(lambda x: 8 * x, 11, (0, 2)),
    Style(np.zeros_like, 0, (0, 0)),
]
SMALL_FLOATS = Style(lambda x: x / 64, 1, (0, 1))
# Terms of nearly one size, which a single accumulator rounds all the same way.
LEVEL_FLOATS = Style(lambda x: 200 + 8 * x, 1, (0, 1))


def _with_an_infinity(x: Array) -> Array:
    return np.where(np.arange(x.size).reshape(x.shape) == x.size // 2, np.inf, x)


def _of_all_magnitudes(x: Array) -> Array:
    """The last digits of a sample are as good as another sample."""
    return np.asarray(x * 10 ** (np.abs(x) * 2**20 % 12 - 3))


Extreme = Callable[[Array], Array]
# Squares overflow float16, then sums cancel in it, then sums of two overflow it.
HALF_EXTREMES: list[Extreme] = [
    lambda x: 300 * x,
    lambda x: 250 + x / 4,
    lambda x: np.sign(x) * (36000 + 24000 * np.abs(np.tanh(x))),
    lambda x: 100 * x,
    lambda x: 36000 + 24000 * np.abs(np.tanh(x)),
]
EXTREMES: list[Extreme] = [lambda x: 1e4 * x, _of_all_magnitudes, lambda x: 1e10 * x, _with_an_infinity]


@dataclass(frozen=True)
class Recipe:
    sizes: tuple[tuple[Axis, int], ...]
    style: Style = STYLES[0]
    # Inputs that hold one value throughout.
    values: tuple[tuple[str, int], ...] = ()
    # Integer inputs with contents of up to this many bits.
    bits: tuple[tuple[str, int], ...] = ()
    # Float inputs that lie far outside what the model was made for.
    extremes: tuple[tuple[str, Extreme], ...] = ()

    @property
    def variables(self) -> dict[Variable, int]:
        return dict([*self.sizes, *(((name, None), value) for name, value in self.values)])

    def with_size(self, axes: list[Axis], size: int) -> Recipe:
        return replace(self, sizes=tuple((axis, size if axis in axes else old) for axis, old in self.sizes))

    def with_value(self, name: str, value: int) -> Recipe:
        return replace(self, values=tuple((dict(self.values) | {name: value}).items()))


class Inputs:
    """The signature of a function, as far as making up inputs goes."""

    def __init__(self, function: Function) -> None:
        self.shapes: dict[str, tuple[Size, ...]] = {}
        self.dtypes: dict[str, np.dtype[Any]] = {}
        groups: dict[object, list[Axis]] = {}
        for arg in function.body.args:
            type = arg.type
            if not isinstance(type, TensorType) or type.dtype not in TO_NUMPY or type.shape is None:
                raise FixupError(
                    f"--check cannot generate input '{arg.name}' of type {type}: pass --check-inputs"
                )
            self.shapes[arg.name], self.dtypes[arg.name] = type.shape, np.dtype(TO_NUMPY[type.dtype])
            for index, size in enumerate(type.shape):
                if not isinstance(size, int):
                    groups.setdefault(size or (arg.name, index), []).append((arg.name, index))
        # The dynamic axes, with those of one name together.
        self.groups = list(groups.values())
        self.table_sizes = table_sizes(function)

    def group_of(self, axis: Axis) -> list[Axis]:
        return next((group for group in self.groups if axis in group), [])

    def with_variable(self, recipe: Recipe, variable: Variable, value: int) -> Recipe:
        name, axis = variable
        if axis is None:
            return recipe.with_value(name, value)
        return recipe.with_size(self.group_of((name, axis)), value)

    def recipe(self, first: int, others: int) -> Recipe:
        """`first` is for the first dynamic size of an input, which is most often its batch."""
        sizes: list[tuple[Axis, int]] = []
        for group in self.groups:
            name, index = group[0]
            is_first = all(isinstance(size, int) for size in self.shapes[name][:index])
            sizes += [(axis, first if is_first else others) for axis in group]
        return Recipe(tuple(sizes))

    def feed(self, recipe: Recipe) -> Feed:
        rng = np.random.default_rng(zlib.crc32(repr((recipe.sizes, recipe.values, recipe.bits)).encode()))
        sizes, feed = dict(recipe.sizes), {}
        for name, declared in self.shapes.items():
            shape = [size if isinstance(size, int) else sizes[name, i] for i, size in enumerate(declared)]
            with np.errstate(over="ignore"):
                feed[name] = np.asarray(self._contents(name, shape, recipe, rng)).astype(self.dtypes[name])
        return feed

    def _contents(self, name: str, shape: list[int], recipe: Recipe, rng: np.random.Generator) -> Array:
        dtype, style = self.dtypes[name], recipe.style
        if (value := dict(recipe.values).get(name)) is not None:
            return np.full(shape, value)
        if dtype.kind == "f":
            return dict(recipe.extremes).get(name, style.floats)(rng.standard_normal(shape))
        if is_a_mask(name) and shape and style in STYLES[:2] and name not in dict(recipe.bits):
            return _mask(shape, is_padded=style == STYLES[1])
        if dtype.kind == "b":
            return style.floats(rng.standard_normal(shape)) > 0
        if bits := dict(recipe.bits).get(name):
            most = min(2**bits, np.iinfo(dtype).max)
            return rng.integers(most // 2, most, shape, dtype, endpoint=True)
        if all(size == 1 for size in self.shapes[name]):
            return np.full(shape, min(style.count, self.table_sizes.get(name, style.count + 1) - 1))
        low, high = style.indices
        if size := self.table_sizes.get(name):
            low, high = max(min(low, size - 1), -size), min(high, size - 1)
            if style == STYLES[0]:
                high = min(size - 1, np.iinfo(dtype).max)
        return rng.integers(max(low, np.iinfo(dtype).min), high, shape, endpoint=True)


def _mask(shape: list[int], is_padded: bool) -> Array:
    """All ones, or with zeros at the end of each row but the first."""
    mask = np.ones(shape)
    if is_padded and len(shape) > 1:
        mask[1:, ..., (shape[-1] + 1) // 2 :] = 0
    return mask
