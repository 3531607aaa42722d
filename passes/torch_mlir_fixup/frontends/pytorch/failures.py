"""PyTorch's exceptions as one line."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir_fixup.errors import FixupError

_MAX_LENGTH = 400
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@contextmanager
def reported_as(what: str) -> Iterator[None]:
    try:
        yield
    except FixupError:
        raise
    except Exception as error:  # The errors of PyTorch and of onnxruntime share no base class.
        # An exporter wraps what our translations raise.
        if isinstance(cause := _root(error), FixupError):
            raise cause from None
        # Standard error is shown only with TORCH_MLIR_FIXUP_DEBUG.
        traceback.print_exc()
        raise FixupError(f"{what}: {_gist(cause)}") from None


def _root(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error


def _gist(error: BaseException) -> str:
    lines = [line.strip() for line in _COLOUR.sub("", str(error)).splitlines() if line.strip()]
    if not lines:
        return type(error).__name__
    # TorchScript's interpreter puts its own stack first, and the cause last.
    has_stack = any(line.startswith("Traceback") for line in lines)
    return (lines[-1] if has_stack else lines[0])[:_MAX_LENGTH]
