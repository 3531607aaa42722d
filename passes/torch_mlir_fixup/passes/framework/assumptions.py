"""Reads shapes and values as users type them, on the command line or in Python."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dims import MAX_SIZE
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES, TO_NUMPY
from torch_mlir_fixup.facts.values import Array


def parse_pairs(option: str, texts: Iterable[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name:
            raise FixupError(f"--{option} takes NAME=VALUE, not '{text}'")
        if pairs.setdefault(name.strip(), value) != value:
            raise FixupError(f"--{option} is given twice for '{name}', with different values")
    return pairs


def parse_size(text: object, where: str) -> int | None:
    word = str(text).strip()
    if word.lower() in ("?", "-1", "none", "*", "_"):
        return None
    if not word.isdecimal() or len(word) > 20 or int(word) > MAX_SIZE:
        raise FixupError(f"{where}: '{word}' is no size; write a whole number, or ? for an unknown one")
    return int(word)


def parse_shape(given: str | Iterable[int | None], where: str) -> tuple[int | None, ...]:
    if isinstance(given, str):
        inner = given.strip().strip("[]()").strip().removesuffix(",")
        words = re.split(r"\s*[,xX×]\s*|\s+", inner) if inner else []
        return tuple(parse_size(word, where) for word in words)
    if not isinstance(given, Iterable):
        raise FixupError(f"{where}: that is no shape; write a list of sizes")
    return tuple(parse_size(size, where) for size in given)


def is_none(given: object) -> bool:
    return given is None or (isinstance(given, str) and given.strip().lower() in ("none", "null"))


def parse_value(given: Any, dtype: str, where: str) -> Array:
    """The value as an array of the input's element type, which must hold it exactly unless it is a float."""
    try:
        if isinstance(given, str):
            text = given.strip().lower().replace("(", "[").replace(")", "]")
            text = re.sub(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf|nan", _as_json, text)
            given = json.loads(f"[{text}]" if "," in text and not text.startswith("[") else text)
        items = np.array(given, object)
        numbers = [item.item() if isinstance(item, np.generic) else item for item in items.flat]
        if all(_can_hold(dtype, number) for number in numbers):
            return items.astype(TO_NUMPY.get(dtype, "float32"))
    except (ValueError, OverflowError):
        pass
    raise FixupError(f"{where}: that is no value of the declared element type {dtype}")


def _can_hold(dtype: str, number: object) -> bool:
    if not isinstance(number, int | float):
        return False
    if dtype not in INTEGER_RANGES:
        return True
    low, high = INTEGER_RANGES[dtype]
    return number == int(number) and low <= number <= high


def _as_json(number: re.Match[str]) -> str:
    return json.dumps(int(number[0]) if number[0].lstrip("+-").isdecimal() else float(number[0]))
