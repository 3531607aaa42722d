"""`python -m torch_mlir_fixup.runtime app.py ...` runs a program after `install()`."""

from __future__ import annotations

import argparse
import os
import runpy
import sys

from torch_mlir_fixup.runtime import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m torch_mlir_fixup.runtime",
        description="Run a Python program with torch-mlir-fixup in the place of onnxruntime.",
    )
    parser.add_argument("--no-fallback", action="store_true", help="refuse a node that cannot be compiled")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module's name")
    parser.add_argument("program", help="a script, as Python itself takes it")
    arguments = parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the program")
    arguments.required = False
    args = parser.parse_args()
    if not args.is_module and not os.path.exists(args.program):
        parser.error(f"there is no file {args.program}")
    install(fallback=not args.no_fallback)
    # argparse would drop a `--` that is the program's.
    sys.argv = sys.argv[sys.argv.index(args.program, 1) :]
    if args.is_module:
        runpy.run_module(args.program, run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.realpath(args.program))
        runpy.run_path(args.program, run_name="__main__")


if __name__ == "__main__":
    main()
