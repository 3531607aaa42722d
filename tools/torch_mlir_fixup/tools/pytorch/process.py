"""PyTorch in a process of its own: it prints to stdout, may crash, and a scripted loop may not end."""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
import threading
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.tools.pytorch.messages import Request

_WORKER = "torch_mlir_fixup.tools.pytorch.worker"


class PyTorchProcess:
    """Starts on the first call, and again after a call that has ended it."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._child: subprocess.Popen[bytes] | None = None

    def call(self, method: str, *args: object, seconds: float) -> Any:
        """The result of a method of `worker.Worker`. Any failure is a `FixupError`."""
        if self._child is None:
            command = [sys.executable, "-P", "-m", _WORKER]
            self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        child = self._child
        assert child.stdin
        assert child.stdout
        timer = threading.Timer(seconds, child.kill)
        timer.start()
        try:
            pickle.dump((self._request, method, args), child.stdin)
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = child.wait()
            # The timer marks itself as finished only after it has killed the child.
            timed_out = timer.finished.wait(0.1)
            self.close()
            why = f"did not finish in {seconds:.0f} s" if timed_out else f"crashed with status {status}"
            raise FixupError(f"PyTorch {why} on {self._request.path}") from None
        finally:
            timer.cancel()
        if isinstance(answer, FixupError):
            raise answer
        return answer

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            # Leaving the block closes the pipes, and fails on what a dead child has not read.
            with contextlib.suppress(BrokenPipeError), child:
                child.kill()
