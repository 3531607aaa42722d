"""Ops that upstream lacks or gets wrong, written in plainer ones. Only the names in `__all__` are public.

The folders go by whose gap they close. `sets.py` says in which order their files are tried.
"""

from __future__ import annotations

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch_mlir_fixup.build.conditions import require
    from torch_mlir_fixup.build.loops import scan
    from torch_mlir_fixup.build.tensors import op
    from torch_mlir_fixup.decompositions.framework.registry import decomposes

__all__ = ["decomposes", "op", "require", "scan"]

_HOMES = {
    "decomposes": "decompositions.framework.registry",
    "op": "build.tensors",
    "require": "build.conditions",
    "scan": "build.loops",
}


def __getattr__(name: str) -> Any:
    """A target names its sets, and must not import MLIR for that."""
    if name not in _HOMES:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"torch_mlir_fixup.{_HOMES[name]}:{name}")
