"""The temporary folder of one compile."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.processes import is_full


class Scratch:
    """A temporary folder that goes when it is closed or forgotten."""

    def __init__(self) -> None:
        try:
            self.path = Path(tempfile.mkdtemp(prefix="fixup-"))
        except OSError as error:
            raise FixupError(
                f"cannot make a temporary folder: {error.strerror}; set TMPDIR to another folder"
            ) from None
        self.close = weakref.finalize(self, _remove, self.path, os.getpid())

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        """On a full disk, tools and libraries fail in many ways, and few of them say why."""
        try:
            yield
        except BaseException as error:
            reason = self._why_it_cannot_be_used(error)
            self.close()
            if reason:
                raise FixupError(
                    f"cannot work in {self.path.parent}: {reason}; set TMPDIR to another folder"
                ) from error
            raise

    def _why_it_cannot_be_used(self, error: BaseException) -> str | None:
        if not isinstance(error, Exception) or isinstance(error, BrokenPipeError):
            return None
        if is_full(self.path):
            return os.strerror(errno.ENOSPC)
        if isinstance(error, OSError):
            return os.strerror(errno.ENOSPC) if error.errno == errno.ENOSPC else str(error)
        return None


def _remove(folder: Path, owner: int) -> None:
    """The child of a fork leaves it to its parent."""
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
