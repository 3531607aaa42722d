"""Child processes, each with a time limit: a native tool may crash, and a compiled loop may never end."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import functools
import os
import pickle
import pkgutil
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch_mlir_fixup.errors import DEBUG_VARIABLE, FixupError, describe_bug

_PROBE_BYTES = 2**14
_SET_PARENT_DEATH_SIGNAL = 1


class ChildFailure(FixupError):
    """The child gave no answer. `reason` follows its name in a sentence."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} {reason}")
        self.reason = reason


@contextlib.contextmanager
def _watched(child: subprocess.Popen[bytes], name: str, seconds: float) -> Iterator[None]:
    """Kills the child when its time is up, or when we are interrupted."""
    is_late = threading.Event()

    def end() -> None:
        is_late.set()
        child.kill()

    timer = threading.Timer(seconds, end)
    timer.daemon = True
    timer.start()
    try:
        yield
    except BaseException:
        child.kill()
        raise
    finally:
        timer.cancel()
    if is_late.is_set():
        raise ChildFailure(name, f"did not finish in {seconds:.0f} s")


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds signals back. One that came while a child starts would leave it with no owner."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: held.append(number))
        for number in numbers
        if is_main and callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


class _Terminated(BaseException):
    pass


@contextlib.contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Where SIGTERM would end the process at once, temporary files are removed first."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return

    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        raise _Terminated

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    except _Terminated:
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _ending_with_us() -> Callable[[], object] | None:
    """What a child calls, so that Linux kills it when this thread ends, in whatever way."""
    if sys.platform != "linux":
        return None
    return functools.partial(ctypes.CDLL(None).prctl, _SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))


def _end(child: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes the pipes, and fails on what a dead child has not read.
    with contextlib.suppress(BrokenPipeError), child:
        child.kill()


def is_full(folder: str | os.PathLike[str]) -> bool:
    """Whether its disk has no room left, so that what a child has written there may be cut short."""
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            return probe.write(bytes(_PROBE_BYTES)) < _PROBE_BYTES
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)


def run_tool(
    name: str, command: Sequence[str | os.PathLike[str]], seconds: float, input: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Runs a program to its end, and captures what it prints. Its temporary files go with it."""
    pipe = subprocess.PIPE
    with contextlib.ExitStack() as running:
        with _uninterrupted():
            folder = running.enter_context(_folder_for_a_tool())
            # No tool multiplies matrices, and the threads that NumPy starts for that spin while they wait.
            environment = os.environ | {"TMPDIR": folder, "OPENBLAS_NUM_THREADS": "1"}
            child = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, preexec_fn=_ending_with_us()
            )
            running.callback(_end, child)
        with _watched(child, name, seconds):
            stdout, stderr = child.communicate(input)
        # A tool may go on, or crash, after a write has failed.
        if is_full(folder) or (child.returncode and os.strerror(errno.ENOSPC).encode() in stderr):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def _folder_for_a_tool() -> tempfile.TemporaryDirectory[str]:
    """IREE hands the paths of its temporary files to a shell, unquoted. Those files are small."""
    parents = [tempfile.gettempdir()] + (["/tmp", "/var/tmp"] if os.name == "posix" else [])
    plain = (path for path in parents if shlex.quote(path) == path and os.access(path, os.W_OK))
    return tempfile.TemporaryDirectory(prefix="fixup-", dir=next(plain, None), ignore_cleanup_errors=True)


class Worker:
    """Another Python. It starts on the first call, and again after a call that has ended it."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, function: str, *args: object, seconds: float) -> Any:
        """`function` is spelt `module:name`, so that only the child imports it."""
        try:
            if not self._child:
                with _uninterrupted():
                    self._child = _start_worker()
            answer = self._exchange(self._child, (function, args), seconds)
        except BaseException:
            self.close()
            raise
        if isinstance(answer, FixupError):
            raise answer
        return answer

    def _exchange(self, child: subprocess.Popen[bytes], request: object, seconds: float) -> Any:
        assert child.stdin
        assert child.stdout
        with _watched(child, self._name, seconds):
            try:
                pickle.dump(request, child.stdin)
                child.stdin.flush()
                return pickle.load(child.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                status = child.wait()
        raise ChildFailure(self._name, f"crashed with status {status}")

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            _end(child)


def python_command(module: str) -> list[str]:
    """Runs a module with our own search path. Unlike `multiprocessing`, it never runs the caller's script."""
    path = [str(folder) for folder in sys.path if folder]
    start = f"import runpy, sys; sys.path[:] = {path!a}; runpy.run_module({module!r}, run_name='__main__')"
    return [sys.executable, "-P", "-c", start]


def _start_worker() -> subprocess.Popen[bytes]:
    stderr = None if os.environ.get(DEBUG_VARIABLE) else subprocess.DEVNULL
    pipe = subprocess.PIPE
    return subprocess.Popen(python_command(__name__), stdin=pipe, stdout=pipe, stderr=stderr)


def serve() -> None:
    """The child's side of `Worker`. It answers calls until its input ends."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # What a library prints must not mix with the answers.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, args = pickle.load(sys.stdin.buffer)
        try:
            answer = pkgutil.resolve_name(function)(*args)
        except FixupError as error:
            answer = error
        except Exception as error:
            traceback.print_exc()
            answer = FixupError(describe_bug(error))
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
