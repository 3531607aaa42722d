"""`torch-mlir-fixup-opt`: `torch-mlir-opt` with our passes. Without them, it becomes the native tool."""

from __future__ import annotations

import os
import re
import sys

from torch_mlir_fixup.native import opt_path

NAME = "torch-mlir-fixup-opt"
_OURS = re.compile(r"--?(onnx-)?fixup-|(--?pass-pipeline=|--?p=)?[\w.]+\s*\((?s:.*)(?<![\w-])(onnx-)?fixup-")
_HELP = {f"{dashes}{flag}" for dashes in ("-", "--") for flag in ("h", "help", "help-hidden", "list-passes")}


def main() -> int:
    argv = sys.argv[1:]
    if any(_OURS.match(word.lstrip()) for word in argv) and _HELP.isdisjoint(argv):
        from torch_mlir_fixup.tools.console import run_command
        from torch_mlir_fixup.tools.opt.stages import run

        return run_command(NAME, lambda: run(argv))
    if not _HELP.isdisjoint(argv):
        from torch_mlir_fixup.tools.opt.help import HELP

        print(HELP, flush=True)
    os.execv(opt_path(), [opt_path(), *argv])
