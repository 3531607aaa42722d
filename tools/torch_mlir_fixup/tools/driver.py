"""The stages of `torch-mlir-fixup`: read, repair, lower, check, write."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any, BinaryIO

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import BYTECODE, check_is_model, read_mlir, whole_file
from torch_mlir_fixup.ir.graph import Program
from torch_mlir_fixup.ir.mlir_reader import first_error, parse_module, read_program
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.tools.terminal import Terminal


def run(args: argparse.Namespace) -> int:
    terminal, report = Terminal(args.quiet), Report()
    writes_onnx = _suffix(args.output) == ".onnx"
    wants_check = args.check or args.check_inputs
    _check_flags(args, writes_onnx)
    options: dict[str, Any] = {
        "input_shapes": parse_pairs("input-shape", args.input_shape),
        "dims": parse_pairs("dim", args.dim),
        "input_values": parse_pairs("input-value", args.input_value),
        "strict": args.strict,
        "sink_budget": args.sink_budget,
        "load": args.load,
        "skip": args.skip,
    }
    runner = Runner(REPAIR if writes_onnx else PIPELINE, options)
    checker = None
    if wants_check:
        from torch_mlir_fixup.tools.check import Checker

        checker = Checker(args.check_inputs, None if writes_onnx else args.to)
    with terminal.stage(f"Reading {args.input.name}"):
        program = _read(args)
    with terminal.stage("Repairing"):
        runner.run(program, report)
        module = None if writes_onnx else _to_mlir(runner, program, verify=not args.no_verify)
    if args.to != "repaired":
        from torch_mlir_fixup.lowering import lower

        with terminal.stage(f"Lowering to {args.to}"):
            module = lower(program, args.to, report, args.min_segment_size, args.no_fallback)
    terminal.show(report)
    if checker:
        reference = _read(args)
        Runner(REPAIR, options).run(reference, Report())
        with terminal.stage("Checking"):
            outcome = checker.run(args.input, args.data_dir, reference, module)
        terminal.say(outcome.lines)
        if outcome.failure:
            raise FixupError(outcome.failure)
    with terminal.stage("Writing"):
        if args.report:
            # Both files are opened before either is finished, so a bad path leaves neither.
            with whole_file(args.report) as file:
                file.write(json.dumps(report.to_dict(), indent=2).encode() + b"\n")
                _write(args.output, program, module)
        else:
            _write(args.output, program, module)
    return 0


def _suffix(path: str | Path) -> str:
    return Path(path).suffix.lower()


def _is_mlir(path: Path) -> bool:
    return _suffix(path) in (".mlir", ".mlirbc")


def _check_flags(args: argparse.Namespace, writes_onnx: bool) -> None:
    if writes_onnx and args.to != "repaired":
        raise FixupError(f"ONNX output holds the repaired model, so it cannot go with --to {args.to}")
    if _suffix(args.output) in (".onnxtxt", ".onnxtext"):
        raise FixupError("the output must be an .mlir, .mlirbc or .onnx file")
    if (args.check or args.check_inputs) and _is_mlir(args.input):
        raise FixupError("--check runs the original in onnxruntime, so it needs an ONNX input")
    if args.report and args.report.resolve() in (args.input.resolve(), Path(args.output).resolve()):
        raise FixupError("--report would overwrite the input or the output")


def _read(args: argparse.Namespace) -> Program:
    path: Path = args.input
    check_is_model(path)
    if _is_mlir(path):
        return _read_mlir(path)
    from torch_mlir_fixup.onnx_io.importer import import_program
    from torch_mlir_fixup.onnx_io.loading import apply_stock_options, load_model

    model = load_model(path)
    if args.opset_version or args.clear_domain or args.disable_function_expansion_allowlist:
        model = apply_stock_options(
            model, args.opset_version, args.clear_domain, args.disable_function_expansion_allowlist
        )
    return import_program(model, args.data_dir or path.parent, path)


def _read_mlir(path: Path) -> Program:
    with path.open("rb") as file:
        source = path if file.read(len(BYTECODE)) == BYTECODE else read_mlir(path)
    try:
        module = parse_module(source)
    except FixupError as error:
        raise FixupError(f"{path} is not valid MLIR: {error}") from None
    program = read_program(module.operation)
    program.module = module
    if not program.functions:
        raise FixupError(f"{path} holds no function")
    return program


def _to_mlir(runner: Runner, program: Program, verify: bool) -> Any:
    runner.write(program)
    try:
        if verify:
            program.module.operation.verify()
    except ir.MLIRError as error:
        raise FixupError(f"the repaired module does not verify: {first_error(error)}") from None
    return program.module


def _write(output: str, program: Program, module: Any) -> None:
    def write_mlir(file: BinaryIO) -> None:
        if _suffix(output) == ".mlirbc":
            module.operation.write_bytecode(file)
        else:
            file.write(module.operation.get_asm(binary=True, assume_verified=True) + b"\n")

    if module is None:
        from torch_mlir_fixup.onnx_io.exporter import save_onnx

        save_onnx(program, Path(output))
    elif output == "-":
        write_mlir(sys.stdout.buffer)
        sys.stdout.flush()
    else:
        with whole_file(Path(output)) as file:
            write_mlir(file)
