"""Optional dependencies, and the extra that installs each."""

from __future__ import annotations

import importlib.util

from torch_mlir_fixup.errors import FixupError


def need(feature: str, extra: str, *packages: str) -> None:
    for package in packages:
        if not importlib.util.find_spec(package):
            command = f'pip install ".[{extra}]"'
            raise FixupError(
                f"{feature} needs {package}: run `{command}` in the checkout of torch-mlir-fixup"
            )
