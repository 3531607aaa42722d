"""MLIR's command-line flags, read as its tools read them."""

from __future__ import annotations

from collections.abc import Iterable

from torch_mlir_fixup.errors import FixupError

# A name without its dashes, and its value if it has one.
Option = tuple[str, str | None]


def parse_truth(name: str, value: str | None) -> bool:
    if value is not None and value.lower() not in ("true", "false", "1", "0"):
        raise FixupError(f"{name} is true or false, not '{value}'")
    return value is None or value.lower() in ("true", "1")


class MlirFlags:
    """Of several values for one flag, the last one counts. `known` are the names that were asked for."""

    def __init__(self, options: Iterable[Option]) -> None:
        self._options = list(options)
        self.known: set[str] = set()

    def _values(self, name: str) -> list[str | None]:
        self.known.add(name)
        return [value for key, value in self._options if key == name]

    def texts(self, name: str) -> list[str]:
        values = self._values(name)
        if not all(values):
            raise FixupError(f"--{name} needs a value")
        return list(filter(None, values))

    def is_on(self, name: str) -> bool:
        values = self._values(name)
        return bool(values) and parse_truth(f"--{name}", values[-1])

    def text(self, name: str) -> str | None:
        texts = self.texts(name)
        return texts[-1] if texts else None

    def items(self, name: str) -> list[str]:
        return [item for text in self.texts(name) for item in text.split(",")]

    def number(self, name: str) -> int | None:
        text = self.text(name)
        if text and not text.isdecimal():
            raise FixupError(f"--{name} is a whole number, not '{text}'")
        return int(text) if text else None

    def choice(self, name: str, default: str, other: str) -> str:
        text = self.text(name) or default
        if text not in (default, other):
            raise FixupError(f"--{name} is {default} or {other}, not '{text}'")
        return text
