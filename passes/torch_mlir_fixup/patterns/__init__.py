"""`torch_mlir.rewrite` patterns for If. Only the names in `__all__` are public."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch_mlir_fixup.patterns.convert_if import convert_if
from torch_mlir_fixup.patterns.prune_if import prune_if

__all__ = ["populate_if_patterns"]


def populate_if_patterns(patterns: Any) -> None:
    """Add to a `RewritePatternSet` the pattern that prunes an If, and the one that converts it.

    They follow the marks of `fixup-decide-branches`. On an If without marks they do what the types in the
    IR justify, and otherwise decline.
    """
    patterns.add("torch.operator", _for_driver(prune_if))
    patterns.add("torch.prim.If", _for_driver(prune_if))
    patterns.add("torch.operator", _for_driver(convert_if))


def _for_driver(pattern: Callable[[Any, Any], str | None]) -> Callable[[Any, Any], bool]:
    """MLIR's drivers take True for a decline, and have no place for its reason."""
    return lambda op, rewriter: pattern(op, rewriter) is not None
