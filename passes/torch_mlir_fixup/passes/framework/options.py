"""The options of the passes, checked once for every way in."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import SINK_BUDGET
from torch_mlir_fixup.passes.framework.stages import FLAGS

FOR_EVERY_PASS = ("load", "skip")
# From the name of an option and what the user gave, its value.
Check = Callable[[str, Any], Any]


@dataclass(frozen=True, kw_only=True)
class Options:
    strict: bool = False
    input_shapes: Mapping[str, Any] = field(default_factory=dict)
    dims: Mapping[str, Any] = field(default_factory=dict)
    input_values: Mapping[str, Any] = field(default_factory=dict)
    sequence_lengths: Mapping[str, Any] = field(default_factory=dict)
    optionals: tuple[str, ...] = ()
    sink_budget: int = SINK_BUDGET
    load: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    # For `fixup-decompose` alone: the decompositions to apply, in place of all of the target's.
    only: tuple[str, ...] = ()


def checked_options(flag: str, given: Mapping[str, Any]) -> Options:
    if not isinstance(flag, str) or flag not in FLAGS:
        raise FixupError(f"there is no pass '{flag}'; the passes are: {', '.join(FLAGS)}")
    valid = (*FLAGS[flag].options, *FOR_EVERY_PASS)
    checks = CHECKS | {"only": as_texts}
    return Options(**checked_values(flag, given, {name: checks[name] for name in valid}))


def checked_values(owner: str, given: Mapping[str, Any], checks: Mapping[str, Check]) -> dict[str, Any]:
    """Each value in the form that its option has. None stands for the default."""
    for name in sorted(given.keys() - checks.keys()):
        raise FixupError(f"{owner} has no option '{name}'; its options are: {', '.join(checks)}")
    return {name: checks[name](name, value) for name, value in given.items() if value is not None}


def nearest_names(name: str, names: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(names), n=3, cutoff=0)
    return ", ".join(f"'{near}'" for near in nearest)


def wrong_value(name: str, wanted: str, value: object) -> FixupError:
    return FixupError(f"option '{name}' takes {wanted}, not {value!r}")


def as_mapping(name: str, value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return value
    if isinstance(value, list | tuple) and not value:
        return {}
    raise wrong_value(name, "a mapping from names", value)


def as_words(name: str, value: Any) -> list[str]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if is_many else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise wrong_value(name, "a list of paths" if name == "load" else "a list of names", value)
    return list(map(os.fspath, items))


def as_texts(name: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(as_words(name, value)))


def as_truth(name: str, value: Any) -> bool:
    if not any(value == truth for truth in (True, False)):
        raise wrong_value(name, "True or False", value)
    return bool(value)


def as_number(name: str, value: Any) -> Any:
    if not isinstance(value, numbers.Real):
        raise wrong_value(name, "a number", value)
    return value


CHECKS: dict[str, Check] = {
    "strict": as_truth,
    "input_shapes": as_mapping,
    "dims": as_mapping,
    "input_values": as_mapping,
    "sequence_lengths": as_mapping,
    "optionals": as_texts,
    "sink_budget": as_number,
    "load": as_texts,
    "skip": as_texts,
}
