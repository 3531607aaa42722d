"""The options of the passes, checked once for every way in."""

from __future__ import annotations

import difflib
import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import SINK_BUDGET
from torch_mlir_fixup.passes.framework.stages import ASSUMPTIONS, FLAGS

FOR_EVERY_PASS = ("load", "skip")


@dataclass(frozen=True)
class Options:
    strict: bool = False
    input_shapes: Mapping[str, Any] = field(default_factory=dict)
    dims: Mapping[str, Any] = field(default_factory=dict)
    input_values: Mapping[str, Any] = field(default_factory=dict)
    sequence_lengths: Mapping[str, Any] = field(default_factory=dict)
    optionals: tuple[str, ...] = ()
    sink_budget: int = SINK_BUDGET
    # TOSA and StableHLO loops carry only static shapes, so a buffer that grows is no use to them.
    fixed_buffers: bool = False
    load: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()


def checked_options(flag: str, given: Mapping[str, Any]) -> Options:
    if not isinstance(flag, str) or flag not in FLAGS:
        raise FixupError(f"there is no pass '{flag}'; the passes are: {', '.join(FLAGS)}")
    valid = (*FLAGS[flag].options, *FOR_EVERY_PASS)
    checked: dict[str, Any] = {}
    for name, value in given.items():
        if name not in valid:
            raise FixupError(f"{flag} has no option '{name}'; its options are: {', '.join(valid)}")
        if value is None:
            continue
        if name in (*ASSUMPTIONS, "sequence_lengths"):
            checked[name] = _mapping(name, value)
        elif name in (*FOR_EVERY_PASS, "optionals"):
            checked[name] = _texts(name, value)
        elif name in ("strict", "fixed_buffers"):
            checked[name] = _truth(name, value)
        else:
            checked["sink_budget"] = _number(name, value)
    return Options(**checked)


def nearest_names(name: str, names: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name.lower(), list(names), n=3, cutoff=0)
    return ", ".join(f"'{near}'" for near in nearest)


def _wrong(name: str, wanted: str, value: object) -> FixupError:
    return FixupError(f"option '{name}' takes {wanted}, not {value!r}")


def _mapping(name: str, value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return value
    if isinstance(value, list | tuple) and not value:
        return {}
    raise _wrong(name, "a mapping from names", value)


def _texts(name: str, value: Any) -> tuple[str, ...]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(value) if is_many else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise _wrong(name, "a list of paths" if name == "load" else "a list of names", value)
    return tuple(dict.fromkeys(map(os.fspath, items)))


def _truth(name: str, value: Any) -> bool:
    if not any(value == truth for truth in (True, False)):
        raise _wrong(name, "True or False", value)
    return bool(value)


def _number(name: str, value: Any) -> Any:
    if not isinstance(value, numbers.Real):
        raise _wrong(name, "a number of ops", value)
    return value
