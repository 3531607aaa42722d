"""Runs a compiled module in a process of its own, which may crash or be killed.

It reads a pickled list of argument lists, and writes the outputs or the error message of each.
"""

from __future__ import annotations

import argparse
import pickle
import signal
import sys
from pathlib import Path
from typing import Any

import iree.runtime
import numpy as np


def _load(compiled: bytes, parameters: Path | None, scope: str) -> Any:
    config = iree.runtime.Config("local-sync")
    context = iree.runtime.SystemContext(config=config)
    if parameters:
        index = iree.runtime.ParameterIndex()
        index.load(str(parameters))
        provider = index.create_provider(scope=scope)
        context.add_vm_module(iree.runtime.create_io_parameters_module(config.vm_instance, provider))
    module = iree.runtime.VmModule.copy_buffer(config.vm_instance, compiled)
    context.add_vm_module(module)
    entry = next(name for name in module.function_names if not name.endswith(("$async", "__init")))
    return context.modules[module.name][entry]


def _run(compiled: bytes, arguments: list[Any], parameters: Path | None, scope: str) -> list[Any] | str:
    try:
        # A module that has failed once stays failed, so each run loads it anew.
        returned = _load(compiled, parameters, scope)(*arguments)
    except (RuntimeError, ValueError, IndexError) as error:
        return str(error)
    results = returned if isinstance(returned, tuple | list) else [returned]
    return list(map(_on_the_host, results))


def _on_the_host(result: Any) -> Any:
    # An empty buffer cannot be mapped to the host.
    if 0 in np.shape(result):
        return np.zeros(result.shape, result.dtype)
    return np.asarray(result).copy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path)
    parser.add_argument("parameters", type=Path, nargs="?", help="an .irpa archive")
    parser.add_argument("scope", nargs="?", default="", help="the scope that the module reads it under")
    parser.add_argument("--seconds", type=int, default=0, help="die of SIGALRM if one run takes longer")
    args = parser.parse_args()
    compiled, results = args.module.read_bytes(), []
    for arguments in pickle.load(sys.stdin.buffer):
        signal.alarm(args.seconds)
        results.append(_run(compiled, arguments, args.parameters, args.scope))
    signal.alarm(0)
    pickle.dump(results, sys.stdout.buffer)


if __name__ == "__main__":
    main()
