"""`torch-mlir-fixup-opt`: `torch-mlir-opt` with our passes. Without them, it becomes the native tool."""

from __future__ import annotations

import os
import re
import sys

from torch_mlir_fixup.native import opt_path

NAME = "torch-mlir-fixup-opt"
_OURS = re.compile(r"--?(onnx-)?fixup-|(--?pass-pipeline=|--?p=)?[\w.]+\s*\((?s:.*)(?<![\w-])(onnx-)?fixup-")
_OUR_OPTION = re.compile(r"--?(load|skip|run-reproducer)(=|$)")
_OUR_DUMP = re.compile(r"-mlir-print-ir-(before|after)[= ]\S*fixup-")
_HELP = {f"{dashes}{flag}" for dashes in ("-", "--") for flag in ("h", "help", "help-hidden", "list-passes")}


def _needs_us(argv: list[str]) -> bool:
    if any(_OURS.match(word.lstrip()) or _OUR_OPTION.match(word) for word in argv):
        return True
    return bool(_OUR_DUMP.search(" ".join(argv)))


def main() -> int:
    argv = sys.argv[1:]
    if not _HELP.isdisjoint(argv):
        from torch_mlir_fixup.tools.opt.help import help_text

        print(help_text(), flush=True)
        argv = [word for word in argv if word in _HELP]
    elif _needs_us(argv):
        from torch_mlir_fixup.tools.console import run_command
        from torch_mlir_fixup.tools.opt.driver import run

        return run_command(NAME, lambda: run(argv))
    os.execv(opt_path(), [opt_path(), *argv])
