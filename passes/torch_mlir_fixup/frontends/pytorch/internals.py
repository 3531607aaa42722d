"""Access to what PyTorch does not promise to keep. A guard must never switch itself off in silence."""

from __future__ import annotations

import pkgutil
from typing import Any

from torch_mlir_fixup.errors import UpstreamChanged


def internal(path: str) -> Any:
    """`path` is spelt `module` or `module:name`."""
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError):
        raise UpstreamChanged(f"this PyTorch or onnxscript has no {path}") from None


def expect(holds: object, what: str) -> None:
    if not holds:
        raise UpstreamChanged(f"this PyTorch no longer {what}")
