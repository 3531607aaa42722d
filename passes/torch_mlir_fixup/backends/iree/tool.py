"""One run of `iree-compile`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torch_mlir_fixup.limits import IREE_SECONDS
from torch_mlir_fixup.native import failure_of
from torch_mlir_fixup.processes import ChildFailure, run_tool

NAME = "iree-compile"


def run_iree_compile(arguments: Sequence[str | Path], input: bytes = b"") -> bytes:
    """What it prints. A failure names the node, through its location."""
    from iree.compiler.tools.binaries import find_tool

    command = [find_tool(NAME), "--mlir-print-op-on-diagnostic=false", *arguments]
    try:
        done = run_tool(NAME, command, IREE_SECONDS, input)
    except ChildFailure as failure:
        raise ChildFailure(NAME, f"{failure.reason}; fixing sizes with --dim makes it faster") from None
    if done.returncode:
        raise failure_of(NAME, NAME, done.stderr, done.returncode)
    return done.stdout
