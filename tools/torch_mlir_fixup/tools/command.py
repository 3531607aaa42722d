"""What `torch-mlir-fixup` adds to `compile_model`: the files that it writes, and what it says."""

from __future__ import annotations

import argparse
import json
import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from torch_mlir_fixup.compiler import Compiled, check_module, compile_model
from torch_mlir_fixup.compiler.compiled import format_of, refuse_to_overwrite
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.extras import need
from torch_mlir_fixup.files import archive_beside, mismatch_beside, whole_file
from torch_mlir_fixup.passes.framework.assumptions import parse_pairs
from torch_mlir_fixup.tools.terminal import Terminal

# The flags that are options of `compile_model` as they stand.
_OPTIONS = """to strict sink_budget load skip iree_flags min_segment_size no_fallback no_verify data_dir
    example_inputs opset_version clear_domain disable_function_expansion_allowlist externalize_params
    params_scope num_elements_threshold check check_inputs tolerance reduce"""


class _Guard(Terminal):
    """Stops the command before it has done any work, if it would write over the model's data."""

    def __init__(self, args: argparse.Namespace, outputs: list[Path | None]) -> None:
        super().__init__(args.quiet, args.verbose)
        self._outputs = outputs

    def will_read(self, data_files: list[Path]) -> None:
        refuse_to_overwrite(data_files, self._outputs)


def run(args: argparse.Namespace) -> int:
    if args.check_module:
        return _check_module(args)
    output, archive = Path(args.output), _archive(args)
    terminal = _Guard(args, [output, archive, args.report, args.reduce])
    _refuse_to_overwrite(args, archive)
    if output.suffix and not format_of(output):
        terminal.say(
            [f"warning: {output} gets MLIR text, since its suffix is none of .mlir, .mlirbc, .onnx and .vmfb"]
        )
    with compile_model(args.input, listener=terminal, **_options(args)) as compiled:
        # The report is opened first, so that a bad path leaves no file.
        with terminal.stage("Writing"), ExitStack() as files:
            if args.report:
                text = json.dumps(compiled.report.to_dict(), indent=2) + "\n"
                files.enter_context(whole_file(args.report)).write(text.encode())
            compiled.save(output, save_params=bool(archive), save_params_to=archive)
        if command := _next_command(compiled, output, archive, args.params_scope):
            terminal.say([f"next: {command}"])
    return 0


def _check_module(args: argparse.Namespace) -> int:
    if args.output != "-" or args.report:
        raise FixupError("--check-module compiles nothing, so it takes no -o and no --report")
    _refuse_to_overwrite(args, None)
    options = _options(args) | {"mismatch_inputs": mismatch_beside(args.check_module)}
    terminal = _Guard(args, [args.reduce])
    check_module(args.input, args.check_module, parameters=args.save_params_to, listener=terminal, **options)
    return 0


def _options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _OPTIONS.split()} | {
        "format": format_of(Path(args.output)) or "mlir",
        "input_shapes": parse_pairs("input-shape", args.input_shape),
        "dims": parse_pairs("dim", args.dim),
        "input_values": parse_pairs("input-value", args.input_value),
        "sequence_lengths": parse_pairs("sequence-length", args.sequence_length),
        "optionals": args.optional,
        "mismatch_inputs": mismatch_beside(Path(args.output)),
    }


def _archive(args: argparse.Namespace) -> Path | None:
    if not (args.externalize_params and args.save_params):
        return None
    if args.output == "-" and not args.save_params_to:
        raise FixupError("--externalize-params needs -o FILE, --save-params-to or --no-save-params")
    need("--externalize-params", "iree", "iree", "iree.runtime")
    path: Path = args.save_params_to or archive_beside(Path(args.output))
    return path


def _refuse_to_overwrite(args: argparse.Namespace, archive: Path | None) -> None:
    taken = [args.input.resolve(), Path(args.output).resolve()]
    if args.report and args.report.resolve() in taken:
        raise FixupError("--report would overwrite the input or the output")
    taken += [args.report.resolve()] if args.report else []
    for flag, path in (("--save-params-to", archive), ("--reduce", args.reduce)):
        if path and path.resolve() in taken:
            raise FixupError(f"{flag} would overwrite the input, the output or the report")


def _next_command(compiled: Compiled, output: Path, archive: Path | None, scope: str) -> str | None:
    report = compiled.report
    if compiled.format == "onnx" or not output.is_file() or report.unsupported or not report.outputs:
        return None
    if compiled.format != "vmfb":
        module = shlex.quote(str(output.with_suffix(".vmfb")))
        return f"the same command with -o {module} compiles it with IREE"
    function = report.outputs[0].function
    words = ["iree-run-module", f"--module={output}", f"--function={function}"]
    if compiled.driver:
        words.append(f"--device={compiled.driver}")
    if archive:
        words.append(f"--parameters={scope}={archive}")
    inputs = [port.name for port in report.inputs if port.function == function]
    return shlex.join(words + [f"--input=@{name}.npy" for name in inputs])
