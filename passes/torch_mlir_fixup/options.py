"""The options of `compile_model`, which are the command's flags."""

from __future__ import annotations

import math
import os
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.passes.framework.options import (
    CHECKS,
    Check,
    Options,
    as_number,
    as_texts,
    as_truth,
    checked_values,
    wrong_value,
)
from torch_mlir_fixup.targets import Form, Format


@dataclass(frozen=True, kw_only=True)
class CompileOptions(Options):
    format: Format = "vmfb"
    to: Form = "repaired"
    iree_flags: tuple[str, ...] = ()
    min_segment_size: int = 1
    no_fallback: bool = False
    no_verify: bool = False

    data_dir: Path | None = None
    example_inputs: Path | None = None
    opset_version: int | None = None
    clear_domain: bool = False
    disable_function_expansion_allowlist: bool = False

    externalize_params: bool = False
    params_scope: str = "model"
    num_elements_threshold: int = 100
    # Only a session sets it, which keeps a module and its archive together.
    archives_large_weights: bool = False

    check: bool = False
    check_inputs: tuple[Path, ...] = ()
    # A share of an output's root mean square.
    tolerance: float | None = None
    reduce: Path | None = None
    # Where the inputs of a mismatch are written.
    mismatch_inputs: Path | None = None

    @staticmethod
    def of(given: Mapping[str, Any]) -> CompileOptions:
        options = CompileOptions(**checked_values("compile_model", given, _CHECKS))
        options._check_together()
        return options

    @property
    def wants_check(self) -> bool:
        return bool(self.check or self.check_inputs or self.reduce) or self.tolerance is not None

    @property
    def runs_iree(self) -> bool:
        return self.format == "vmfb" or (self.wants_check and self.format == "mlir")

    def _check_together(self) -> None:
        if self.format == "onnx" and self.to != "repaired":
            raise FixupError(f"ONNX output holds the repaired model, so it cannot go with --to {self.to}")
        if self.iree_flags and not self.runs_iree:
            raise FixupError(f"{self.iree_flags[0]} is for iree-compile, so it needs -o FILE.vmfb or --check")
        if self.wants_check and (self.optionals or self.sequence_lengths):
            raise FixupError("--check cannot compare the new signature of --optional or --sequence-length")
        if self.reduce and self.reduce.suffix.lower() != ".onnx":
            raise FixupError("--reduce writes an .onnx file")
        if self.externalize_params and (self.format == "onnx" or self.to not in ("repaired", "torch")):
            raise FixupError(
                "--externalize-params is for IREE: it goes with .vmfb or torch-level MLIR output"
            )


def options_for_part(options: CompileOptions, part: Any) -> CompileOptions:
    """The user's options, without assumptions about inputs that the `ModelProto` lacks."""
    inputs = {info.name for info in part.graph.input}
    dims = {dim.dim_param for info in part.graph.input for dim in info.type.tensor_type.shape.dim}
    return replace(
        options,
        input_shapes={name: shape for name, shape in options.input_shapes.items() if name in inputs},
        input_values={name: value for name, value in options.input_values.items() if name in inputs},
        sequence_lengths={name: count for name, count in options.sequence_lengths.items() if name in inputs},
        dims={name: size for name, size in options.dims.items() if name in dims},
    )


def _one_of(choices: Any) -> Check:
    def check(name: str, value: Any) -> Any:
        if value not in typing.get_args(choices):
            raise wrong_value(name, "one of " + ", ".join(typing.get_args(choices)), value)
        return value

    return check


def _as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise wrong_value(name, "a path", value)
    return Path(value)


def _as_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise wrong_value(name, "a name", value)
    return value


def _as_whole_number(name: str, value: Any) -> int:
    if as_number(name, value) % 1:
        raise wrong_value(name, "a whole number", value)
    return int(value)


def _as_share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not 0 <= as_number(name, value) < math.inf:
        raise wrong_value(name, "a share of 0 or more, such as 0.05", value)
    return float(value)


_CHECKS: dict[str, Check] = {
    **CHECKS,
    "format": _one_of(Format),
    "to": _one_of(Form),
    "iree_flags": as_texts,
    "min_segment_size": _as_whole_number,
    "no_fallback": as_truth,
    "no_verify": as_truth,
    "data_dir": _as_path,
    "example_inputs": _as_path,
    "opset_version": _as_whole_number,
    "clear_domain": as_truth,
    "disable_function_expansion_allowlist": as_truth,
    "externalize_params": as_truth,
    "params_scope": _as_text,
    "num_elements_threshold": _as_whole_number,
    "check": as_truth,
    "check_inputs": lambda name, value: tuple(map(Path, as_texts(name, value))),
    "tolerance": _as_share,
    "reduce": _as_path,
    "mismatch_inputs": _as_path,
}
OPTION_NAMES = frozenset(_CHECKS)
