"""Runs a compiled module in a process of its own, which may crash or be killed.

It reads a pickled list of argument lists, and writes the outputs or the error message of each.
"""

from __future__ import annotations

import pickle
import sys
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np


def _run(compiled: bytes, arguments: list[Any]) -> list[Any] | str:
    # A module that has failed once stays failed.
    module = iree.runtime.load_vm_flatbuffer(compiled, driver="local-sync")
    entry = next(name for name in module.vm_module.function_names if not name.endswith(("$async", "__init")))
    try:
        returned = module[entry](*arguments)
    except (RuntimeError, ValueError, IndexError) as error:
        return str(error)
    results = returned if isinstance(returned, tuple | list) else [returned]
    # An empty buffer cannot be mapped to the host.
    return [np.zeros(r.shape, r.dtype) if 0 in np.shape(r) else np.array(r) for r in results]


if __name__ == "__main__":
    flatbuffer = Path(sys.argv[1]).read_bytes()
    pickle.dump(
        [_run(flatbuffer, arguments) for arguments in pickle.load(sys.stdin.buffer)], sys.stdout.buffer
    )
