"""Runs stock passes in the native `torch-mlir-opt`, where a crash or a hang becomes an error."""

from __future__ import annotations

import importlib.util
import os
import re
from subprocess import CompletedProcess

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.limits import MAX_MESSAGE_LENGTH, NATIVE_SECONDS, NATIVE_SECONDS_PER_MEGABYTE
from torch_mlir_fixup.processes import ChildFailure, run_tool

_ERROR = re.compile(r"^(.*?): error: (.*)$", re.MULTILINE)
_NAME = re.compile(r'loc\((?:callsite\(|fused\[)*"((?:[^"\\]|\\.)*)"(?!:)')


class NativeFailure(FixupError):
    """`reason` is the first error, which is the innermost; `node` is the name of its op, if it has one.

    `place` is its location as the tool prints it, such as FILE:LINE:COLUMN.
    """

    def __init__(self, pipeline: str, reason: str, node: str = "", place: str = "") -> None:
        super().__init__(f"{pipeline} failed" + (f" at node '{node}'" if node else "") + f": {reason}")
        self.reason, self.node, self.place = reason, node, place


def opt_path() -> str:
    spec = importlib.util.find_spec("torch_mlir")
    assert spec and spec.submodule_search_locations
    name = "torch-mlir-opt.exe" if os.name == "nt" else "torch-mlir-opt"
    paths = [os.path.join(root, "_mlir_libs", name) for root in spec.submodule_search_locations]
    return next(filter(os.path.exists, paths))


def run_pipeline(module: bytes, passes: str, name: str | None = None) -> bytes:
    """Run a textual pipeline on a module in text or bytecode, and return bytecode."""
    flags = [f"--pass-pipeline=builtin.module({passes})", "--emit-bytecode"]
    # Externalised weights are ops of IREE.
    flags.append("--allow-unregistered-dialect")
    pipeline = name or passes
    try:
        done = run_opt(flags, module)
    except ChildFailure as failure:
        raise NativeFailure(pipeline, f"it {failure.reason}") from None
    if done.returncode == 0:
        return done.stdout
    raise failure_of(pipeline, "torch-mlir-opt", done.stderr, done.returncode)


def run_opt(flags: list[str], module: bytes = b"") -> CompletedProcess[bytes]:
    seconds = NATIVE_SECONDS + NATIVE_SECONDS_PER_MEGABYTE * len(module) // 2**20
    return run_tool("torch-mlir-opt", [opt_path(), *flags], seconds, module)


def failure_of(pipeline: str, tool: str, stderr: bytes, status: int) -> NativeFailure:
    messages = stderr.decode(errors="replace")
    error = _ERROR.search(messages)
    if not error and status == 1 and messages.strip():
        return NativeFailure(pipeline, messages.strip().splitlines()[0][:400])
    if not error:
        return NativeFailure(pipeline, f"{tool} crashed with status {status}")
    # An error inside a kernel may have no node, while the next one, about the kernel, has.
    node = next(filter(None, (_NAME.search(found[0]) for found in _ERROR.finditer(messages))), None)
    operator = re.search(r'name = "([\w.]+)"', error[2])
    # The rest of the line prints the whole op.
    reason = re.sub(r'^loc\(.*?\): |: %\S+ = ".*', "", error[2])
    reason = reason.replace("torch.operator", operator[1]) if operator else reason
    return NativeFailure(pipeline, reason[:MAX_MESSAGE_LENGTH], unescaped(node[1]) if node else "", error[1])


def unescaped(text: str) -> str:
    """MLIR prints a byte outside ASCII as a backslash and two hex digits."""

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1]

    raw = re.sub(rb"\\([0-9A-F]{2}|.)", unescape, text.encode())
    return raw.decode(errors="replace")
