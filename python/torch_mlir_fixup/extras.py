"""Optional dependencies, and the extra that installs each."""

from __future__ import annotations

import importlib.util

from torch_mlir_fixup.errors import FixupError


def need(feature: str, extra: str, *packages: str) -> None:
    for package in packages:
        if not is_installed(package):
            raise missing(feature, extra, package)


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def missing(feature: str, extra: str, package: str) -> FixupError:
    command = f'pip install ".[{extra}]"'
    return FixupError(f"{feature} needs {package}: run `{command}` in the checkout of torch-mlir-fixup")
