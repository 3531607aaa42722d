"""What a `Worker` calls to run a module that may crash, or never end."""

from __future__ import annotations

from pathlib import Path

from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.module import Module

_loaded: list[Module] = []


def load(path: Path, threads: int, parameters: Path | None, scope: str) -> None:
    _loaded[:] = [Module(path, threads, parameters, scope, insists=True)]


def call(arguments: list[Array]) -> list[Array]:
    return _loaded[0].call(arguments)
