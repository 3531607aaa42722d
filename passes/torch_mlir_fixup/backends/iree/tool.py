"""One run of `iree-compile`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from torch_mlir_fixup.limits import IREE_SECONDS
from torch_mlir_fixup.native import failure_of
from torch_mlir_fixup.processes import ChildFailure, python_command, run_tool

NAME = "iree-compile"


def run_iree_compile(arguments: Sequence[str | Path], input: bytes = b"") -> bytes:
    """What it prints. A failure names the node, through its location."""
    from iree.compiler.tools.binaries import find_tool

    return _run([find_tool(NAME)], arguments, input)


def suits_our_driver(flags: Sequence[str]) -> bool:
    """The tool has a few flags that its library lacks. A program that embeds Python cannot start another."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    return is_python and all(flag.startswith(("--iree-", "--mlir-")) for flag in flags)


def run_our_driver(arguments: Sequence[str | Path]) -> bytes:
    """The same, with the edit of `driver.py`."""
    return _run(python_command(f"{__package__}.driver"), arguments)


def _run(program: Sequence[str], arguments: Sequence[str | Path], input: bytes = b"") -> bytes:
    command = [*program, "--mlir-print-op-on-diagnostic=false", *arguments]
    try:
        done = run_tool(NAME, command, IREE_SECONDS, input)
    except ChildFailure as failure:
        raise ChildFailure(NAME, f"{failure.reason}; fixing sizes with --dim makes it faster") from None
    if done.returncode:
        raise failure_of(NAME, NAME, done.stderr, done.returncode)
    return done.stdout
