"""`torch-mlir-fixup`: its flags. `command.py` hands them to `compile_model`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from torch_mlir_fixup.garbage import seldom_collected
from torch_mlir_fixup.limits import SINK_BUDGET
from torch_mlir_fixup.tools.console import run_command

NAME = "torch-mlir-fixup"


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib import metadata

        for package in (NAME, "torch-mlir", "iree-base-compiler", "onnx"):
            with contextlib.suppress(metadata.PackageNotFoundError):
                print(package, metadata.version(package))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        NAME,
        description="Import a model for torch-mlir, and repair what would stop it or make it wrong.",
        epilog="With .vmfb output or --check, each --iree-NAME=VALUE is passed on to iree-compile.",
    )
    add = parser.add_argument
    add(
        "input", type=Path, metavar="INPUT", help="an .onnx, .onnxtxt, .mlir, .mlirbc, .pt, .jit or .pt2 file"
    )
    add(
        "-o",
        "--output",
        default="-",
        metavar="OUTPUT",
        help="an .mlir, .mlirbc, .onnx or .vmfb file (default: stdout)",
    )
    add(
        "--to",
        choices=["repaired", "torch", "linalg", "tosa", "stablehlo"],
        default="repaired",
        help="how far to lower (default: repaired)",
    )
    add(
        "--example-inputs",
        type=Path,
        metavar="FILE.npz",
        help="for TorchScript: an array for each argument, by name",
    )
    add("--strict", action="store_true", help="refuse any repair that needs a run-time check")
    add(
        "--sink-budget",
        type=int,
        default=SINK_BUDGET,
        metavar="OPS",
        help="how many ops may be copied into branches (default: %(default)s)",
    )
    add("--report", type=Path, metavar="FILE.json", help="write the decisions as JSON")
    add("--version", action=_ShowVersion, nargs=0, help="print the versions of what compiles, and exit")
    add("-q", "--quiet", action="store_true", help="print only errors")
    add("-v", "--verbose", action="store_true", help="print every decision")

    add = parser.add_argument_group("assumptions, each of which may be repeated").add_argument
    add("--input-shape", action="append", default=[], metavar="NAME=1,3,?,?", help="fix sizes of an input")
    add("--dim", action="append", default=[], metavar="NAME=SIZE", help="fix a symbolic dimension")
    add(
        "--input-value",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="freeze an input; `none` marks an optional one absent",
    )

    add = parser.add_argument_group("inputs that are not tensors, each of which may be repeated").add_argument
    add(
        "--sequence-length",
        action="append",
        default=[],
        metavar="NAME=N",
        help="take a sequence as N tensors",
    )
    add("--optional", action="append", default=[], metavar="NAME", help="take a flag NAME.present before it")

    add = parser.add_argument_group("rewrites, each of which may be repeated").add_argument
    add("--load", action="append", default=[], metavar="FILE.py", help="your own decompositions and patterns")
    add("--skip", action="append", default=[], metavar="NAME", help="leave out a decomposition or workaround")

    add = parser.add_argument_group("checking").add_argument
    add("--check", action="store_true", help="run the original and the result, and compare them")
    add(
        "--check-inputs",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.npz",
        help="inputs for one run of --check (default: generated)",
    )
    add(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="how far an output may differ, as a share of its root mean square",
    )
    add("--check-module", type=Path, metavar="FILE.vmfb", help="check this module, and compile nothing")
    add("--reduce", type=Path, metavar="FILE.onnx", help="on a mismatch, write the smallest part that has it")

    add = parser.add_argument_group("for --to tosa and --to stablehlo").add_argument
    add(
        "--min-segment-size",
        type=int,
        default=1,
        metavar="OPS",
        help="smaller segments stay in the host function",
    )
    add("--no-fallback", action="store_true", help="fail if anything would be lowered through linalg instead")

    add = parser.add_argument_group("as in iree-import-onnx").add_argument
    either = argparse.BooleanOptionalAction
    add("--externalize-params", action=either, default=False, help="keep the weights in an .irpa archive")
    add("--save-params", action=either, default=True, help="write that archive")
    add("--save-params-to", type=Path, metavar="FILE.irpa", help="default: OUTPUT_params.irpa")
    add("--params-scope", default="model", metavar="NAME", help="default: %(default)s")
    add(
        "--num-elements-threshold",
        type=int,
        default=100,
        metavar="N",
        help="smaller constants stay in the IR",
    )

    add = parser.add_argument_group("as in torch-mlir-import-onnx").add_argument
    add("--data-dir", type=Path, help="where external data is (default: the input's folder)")
    add("--opset-version", type=int, help="convert the model to this opset first")
    add("--clear-domain", action=argparse.BooleanOptionalAction, help="treat every op as a standard one")
    add(
        "--disable-function-expansion-allowlist",
        action="store_true",
        help="expand every op that ONNX defines by a function",
    )
    add("--no-verify", action="store_true", help="do not verify the result")
    add("--data-prop", action=argparse.BooleanOptionalAction, help="no effect: contents are always followed")
    add("--keep-temps", action="store_true", help="no effect: importing makes no files")
    add("--temp-dir", help="no effect: importing makes no files")
    return parser


def main(argv: Sequence[str] | None = None, own_process: bool = False) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    args = _parser().parse_args([word for word in words if not word.startswith("--iree-")])
    args.iree_flags = [word for word in words if word.startswith("--iree-")]

    def body() -> int:
        from torch_mlir_fixup.ir.mlir_reader import skip_op_classes
        from torch_mlir_fixup.tools.command import run

        if own_process:
            skip_op_classes()
        return run(args)

    return run_command(NAME, body)


def script() -> None:
    """`main` with the shortcuts that only the owner of a process may take."""
    with seldom_collected():
        status = main(own_process=True)
    # After an error, the stream itself may be what has failed.
    with contextlib.suppress(*([OSError] if status else [])):
        sys.stdout.flush()
        sys.stderr.flush()
    # Freeing a large model object by object can take longer than repairing it.
    os._exit(status)
