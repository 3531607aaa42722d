"""onnxruntime in a child with little time and memory: mutated operands make it crash, hang and allocate."""

import faulthandler
import multiprocessing
import os
import resource
import signal
from pathlib import Path

import numpy as np
import onnxruntime as ort

from support.running import session

_CPU_SECONDS = 1
_SPARE_BYTES = 2**29
_MAX_ELEMENTS = 10**6


def _answer(model, feed):
    try:
        outputs = session(model).run(None, feed)
    except Exception as error:  # onnxruntime's errors share no base class.
        return " ".join(str(error).split())
    is_large = any(isinstance(output, np.ndarray) and output.size > _MAX_ELEMENTS for output in outputs)
    return "the result is too large" if is_large else outputs


def _serve(connection, parents_end):
    parents_end.close()
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    ort.set_default_logger_severity(4)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if (usage := Path("/proc/self/statm")).exists():
        limit = int(usage.read_text().split()[0]) * resource.getpagesize() + _SPARE_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    while True:
        question = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        connection.send(_answer(*question))


class Runtime:
    def __init__(self):
        self._child = None

    def run(self, model, feed):
        """The outputs, or why there are none."""
        if not self._child:
            context = multiprocessing.get_context("fork")
            self._connection, childs_end = context.Pipe()
            self._child = context.Process(target=_serve, args=(childs_end, self._connection), daemon=True)
            self._child.start()
            childs_end.close()
        try:
            self._connection.send((model, feed))
            return self._connection.recv()
        except (EOFError, OSError):
            self.close()
            return "onnxruntime crashed"

    def close(self):
        """The next run starts a new child."""
        if self._child:
            self._child.kill()
            self._child.join()
            self._connection.close()
            self._child = None
