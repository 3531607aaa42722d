"""Makes our errors instances of what onnxruntime raises in their place, which programs catch."""

from __future__ import annotations

import builtins
import sys
from functools import cache
from typing import Any, TypeVar

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime.capi import onnxruntime_pybind11_state as our_classes

_Error = TypeVar("_Error", bound=FixupError)
# Which of these onnxruntime raises depends on the op, or on the stage at which it rejects a model.
FAILED_RUN = ("InvalidArgument", "Fail", "RuntimeException")
BAD_MODEL = ("InvalidProtobuf", "InvalidGraph", "InvalidArgument", "NotImplemented", "Fail")


def caught_as(error: _Error, *kinds: str) -> _Error:
    """`kinds` name classes of onnxruntime or of Python. A program that catches one has imported it."""
    plain: Any = type(error)
    if isinstance(error, _Widened):
        plain, kinds = error.plain, (*error.kinds, *kinds)
    their_classes = sys.modules.get("onnxruntime.capi.onnxruntime_pybind11_state")
    found = [getattr(owner, kind, None) for kind in kinds for owner in (our_classes, their_classes, builtins)]
    bases = tuple(dict.fromkeys(base for base in found if isinstance(base, type)))
    error.__class__ = _widened(plain, bases, kinds)
    return error


class _Widened(FixupError):
    plain: type[FixupError]
    kinds: tuple[str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pool of processes sends errors back, and this class has no name to be found by."""
        return _restored, (self.plain, self.args, self.kinds)


def _restored(plain: type[FixupError], args: tuple[object, ...], kinds: tuple[str, ...]) -> FixupError:
    return caught_as(plain.__new__(plain, *args), *kinds)


@cache
def _widened(plain: type[FixupError], bases: tuple[type, ...], kinds: tuple[str, ...]) -> Any:
    members = {"plain": plain, "kinds": kinds, "__module__": plain.__module__}
    return type(plain.__name__, (_Widened, plain, *bases), members)
