"""What both commands share: messages on stderr, and turning errors into exit statuses."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from torch_mlir_fixup.errors import DEBUG_VARIABLE, FixupError, describe_bug


def printable(text: str) -> str:
    """Node names come from the model: no control character of theirs may reach the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_error(prefix: str, message: object) -> None:
    # Our own messages continue on indented lines.
    print(f"{prefix}: error:", "\n  ".join(map(printable, str(message).split("\n  "))), file=sys.stderr)


def run_command(name: str, body: Callable[[], int]) -> int:
    # Unwinding on SIGTERM removes a half-written output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return body()
    except FixupError as error:
        print_error(name, error)
    except KeyboardInterrupt:
        print_error(name, "interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        print_error(name, describe_bug(error))
    return 1
