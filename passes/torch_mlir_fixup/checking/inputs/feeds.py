"""The inputs of one run."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.checking.running.runners import Feed as Feed
from torch_mlir_fixup.checking.running.runners import Outputs, RunFailure
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.types import TensorType

_MAX_DESCRIBED_INPUTS = 8


@dataclass(frozen=True)
class Run:
    feed: Feed
    # What the original makes of it.
    wanted: Outputs | RunFailure
    is_made_up: bool = False
    # Its floats lie far outside what the model was made for.
    is_extreme: bool = False

    @property
    def is_rejected(self) -> bool:
        return isinstance(self.wanted, RunFailure)


def fitted(feed: Feed, function: Function, origin: object) -> Feed:
    """The arrays that the function takes, in its order."""
    arrays = {}
    for arg in function.body.args:
        if arg.name not in feed:
            raise FixupError(f"{origin} has no array '{arg.name}'; it has: {', '.join(feed) or 'none'}")
        arrays[arg.name] = feed[arg.name]
        if not has_shape(feed[arg.name], arg.type):
            found = list(feed[arg.name].shape)
            raise FixupError(f"'{arg.name}' in {origin} has shape {found}, but must be {arg.type}")
    return arrays


def has_shape(array: Array, type: object) -> bool:
    if not isinstance(type, TensorType) or type.shape is None:
        return True
    if len(type.shape) != array.ndim:
        return False
    return all(size == found for size, found in zip(type.shape, array.shape) if isinstance(size, int))


def gives_one_name_two_sizes(feed: Feed, function: Function) -> bool:
    sizes: dict[str, int] = {}
    for arg in function.body.args:
        declared = arg.type.shape if isinstance(arg.type, TensorType) else None
        for name, size in zip(declared or (), feed[arg.name].shape):
            if isinstance(name, str) and sizes.setdefault(name, size) != size:
                return True
    return False


def describe_feed(feed: Feed) -> str:
    parts = [
        f"{name}={array.item() if array.ndim == 0 else list(array.shape)}" for name, array in feed.items()
    ]
    if len(parts) > _MAX_DESCRIBED_INPUTS:
        parts[_MAX_DESCRIBED_INPUTS:] = ["..."]
    return ", ".join(parts) or "no inputs"
