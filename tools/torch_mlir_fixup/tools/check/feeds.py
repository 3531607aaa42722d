"""Inputs for `--check`: from a file, or made to fit the model and to take both sides of its Ifs."""

from __future__ import annotations

import itertools
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from torch_mlir_fixup.analysis.origins import Choice, choices
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dims import Origin
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.facts.values import Array, single_integer
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.types import TensorType

Feed = dict[str, Array]
_T = TypeVar("_T")
# The first open size of each input, then all its others. Audio and images need long ones.
_SIZES = [(2, 2), (1, 3), (3, 3), (1, 1), (2, 8), *((1, n) for n in (32, 64, 224, 288, 512, 576, 1024, 3000))]
_ENOUGH_SIZES = 3
_MAX_CHOICES = 16
# Applied to normal samples, to move conditions that read the data.
_STYLES: list[Callable[[Array], Array]] = [np.positive, np.abs, lambda x: -np.abs(x), np.zeros_like]


def read_feed(path: Path) -> Feed:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            return dict(stored)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise FixupError(f"cannot read {path} as an .npz file: {error}") from None


def generate_feeds(function: Function, attempt: Callable[[Feed], _T | None]) -> list[tuple[Feed, _T]]:
    """The feeds on which `attempt` gives a result, each with that result."""
    analyze(function)
    conditions = (node.operand(0) for node in function.body.walk() if node.kind == "onnx.If")
    steering = [choice for value in conditions for choice in choices(single_integer(value.fact) or 0)]
    rng = np.random.default_rng(0)
    found: list[tuple[Feed, _T]] = []
    fitting = 0
    for sizes in (
        _SIZES if any(not getattr(a.type, "is_static", 1) for a in function.body.args) else _SIZES[:1]
    ):
        before = len(found)
        for picked, style in _variations(list(dict.fromkeys(steering))[:_MAX_CHOICES], first=not found):
            feed = _feed(function, sizes, picked, style, rng)
            if (result := attempt(feed)) is not None:
                found.append((feed, result))
        fitting += len(found) > before
        if fitting >= _ENOUGH_SIZES:
            break
    return found


def _variations(steering: list[Choice], first: bool) -> Iterator[tuple[tuple[Choice, ...], int]]:
    yield from (((), style) for style in range(len(_STYLES) if first else 1))
    yield from (((choice,), 0) for choice in steering)
    # A nested If needs the one around it steered too.
    pairs = (pair for pair in itertools.combinations(steering, 2) if pair[0].origin != pair[1].origin)
    yield from ((pair, 0) for pair in itertools.islice(pairs, _MAX_CHOICES * first))


def _feed(
    function: Function,
    sizes: tuple[int, int],
    picked: tuple[Choice, ...],
    style: int,
    rng: np.random.Generator,
) -> Feed:
    fixed = {choice.origin: choice.value for choice in picked}
    named = {origin.dim_name: value for origin, value in fixed.items() if origin.dim_name}
    feed = {}
    for arg in function.body.args:
        type = arg.type
        if not isinstance(type, TensorType) or type.dtype not in TO_NUMPY or type.shape is None:
            raise FixupError(f"--check cannot make up input '{arg.name}' of type {type}: pass --check-inputs")
        shape, defaults = [], itertools.chain(sizes, itertools.repeat(sizes[1]))
        for axis, size in enumerate(type.shape):
            if isinstance(size, str):
                size = named.setdefault(size, next(defaults))
            shape.append(fixed.get(Origin(arg.name, axis), next(defaults)) if size is None else size)
        dtype = np.dtype(TO_NUMPY[type.dtype])
        data = _STYLES[style](rng.standard_normal(shape))
        if (value := fixed.get(Origin(arg.name, None))) is not None:
            data = np.full(shape, value)
        elif dtype.kind == "b":
            data = data > 0
        elif dtype.kind != "f":
            # One integer is most often a count, and many are indices.
            data = np.full(shape, (2, 5, 1, 0)[style]) if np.size(data) == 1 else np.abs(data) > 0.5
        feed[arg.name] = np.asarray(data, dtype)
    return feed
