"""`--load`: a user's Python file with decompositions, patterns, or both."""

from __future__ import annotations

import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.build.operators import InvalidOp
from torch_mlir_fixup.decompositions.framework.registry import COLLECTING, Decomposition
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import decode

_POPULATE = "populate_patterns"


class UserFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.decompositions: list[Decomposition] = []
        self._pattern_errors: list[FixupError] = []
        self._populate = getattr(self._run(), _POPULATE, None)
        self.has_patterns = self._populate is not None
        if not self.decompositions and not self.has_patterns:
            raise FixupError(f"{path} has no @decomposes function, and no function {_POPULATE}(patterns)")

    def _run(self) -> types.ModuleType:
        try:
            source = decode(Path(self.path).read_bytes())
        except OSError as error:
            raise FixupError(f"cannot read {self.path}: {error.strerror}") from None
        module = types.ModuleType(f"_loaded_{Path(self.path).stem}")
        module.__file__ = self.path
        # Dataclasses look their module up by name.
        sys.modules[module.__name__] = module
        token = COLLECTING.set(self.decompositions)
        try:
            exec(compile(source, self.path, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise _located(self.path, None, error, "") from None
        finally:
            COLLECTING.reset(token)
        return module

    def populate_patterns(self, patterns: Any) -> None:
        assert self._populate
        try:
            self._populate(_GuardedPatterns(patterns, self._pattern_errors))
        except Exception as error:
            raise _located(self.path, None, error, "") from None

    def raise_pattern_error(self) -> None:
        if self._pattern_errors:
            first = self._pattern_errors[0]
            self._pattern_errors.clear()
            raise first


class _GuardedPatterns:
    """A `RewritePatternSet` whose patterns let no exception into MLIR's driver."""

    def __init__(self, patterns: Any, errors: list[FixupError]) -> None:
        self._patterns, self._errors = patterns, errors

    def add(self, root: Any, fn: Callable[[Any, Any], Any], benefit: int = 1) -> None:
        def guarded(op: Any, rewriter: Any) -> Any:
            try:
                return bool(self._errors) or fn(op, rewriter)
            except Exception as error:
                self._errors.append(error_in_file(fn, error, "in a pattern"))
                return True

        self._patterns.add(root, guarded, benefit)


def error_in_file(function: Callable[..., Any], error: BaseException, doing: str) -> FixupError:
    """The error, placed at the innermost line of the file that defines the function."""
    code = getattr(function, "__code__", None)
    if code is None:
        return _located(repr(function), None, error, f" ({doing})")
    return _located(code.co_filename, code.co_firstlineno, error, f" ({doing})")


def _located(path: str, line: int | None, error: BaseException, suffix: str) -> FixupError:
    message = str(error)
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == path:
            line = frame.lineno
    if isinstance(error, SyntaxError) and error.filename == path:
        line, message = error.lineno, error.msg
    if not isinstance(error, FixupError | Invalid | InvalidOp):
        message = f"{type(error).__name__}: {message}"
    return FixupError(f"{path}:{line}: {message}{suffix}" if line else f"{path}: {message}{suffix}")
