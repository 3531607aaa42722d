"""The errors of IREE's runtime, as Python sees them."""

from __future__ import annotations

import re

# The bindings turn IREE's statuses into these.
STATUSES = (RuntimeError, ValueError, IndexError)
_STATUS = re.compile(r"(?s)\b[A-Z_]{5,}; (.*?)(?:; while invoking|;? *\n|$)")


def gist(error: BaseException) -> str:
    """IREE puts its own source line before a message, and its stack behind it."""
    if isinstance(error, OSError):
        return str(error.strerror)
    status = _STATUS.search(str(error))
    return status[1].removesuffix(";") if status else str(error)
