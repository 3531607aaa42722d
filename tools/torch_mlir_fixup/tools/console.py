"""What both commands share: messages on stderr, and turning errors into exit statuses."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import sys
from collections.abc import Callable

from torch_mlir_fixup.errors import DEBUG_VARIABLE, FixupError, describe_bug
from torch_mlir_fixup.files import printable


def print_error(prefix: str, message: object) -> None:
    # Our own messages continue on indented lines.
    print(f"{prefix}: error:", "\n  ".join(map(printable, str(message).split("\n  "))), file=sys.stderr)


def _unwind_on_signals() -> None:
    """Unwinding ends the children, and removes the temporary folder and a half-written output."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under `nohup`, a hang-up stays ignored.
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]

    def interrupt(*_: object) -> None:
        # A closing terminal and its shell both send a hang-up, and the second must not stop the unwinding.
        for number in numbers:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)


def run_command(name: str, body: Callable[[], int]) -> int:
    _unwind_on_signals()
    try:
        return body()
    except FixupError as error:
        print_error(name, error)
    except KeyboardInterrupt:
        # After a hang-up, there is no terminal to print to.
        with contextlib.suppress(OSError):
            print_error(name, "interrupted")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            print_error(
                name,
                f"{error.strerror}, for the output or for temporary files; set TMPDIR to put those elsewhere",
            )
            return 1
        if os.environ.get(DEBUG_VARIABLE):
            raise
        print_error(name, describe_bug(error))
    return 1
