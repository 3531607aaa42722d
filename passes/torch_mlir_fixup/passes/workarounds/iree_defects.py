"""IREE's silent defects, each with its remedies. docs/iree.md explains them to those who run IREE."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.ir.control import ASSERT, CLAMPS_SIZES, CONTROL_FLOW, first_dynamic_crossing
from torch_mlir_fixup.ir.graph import Function
from torch_mlir_fixup.ir.launches import KIND, as_launch
from torch_mlir_fixup.ir.types import TensorType


@dataclass(frozen=True)
class Defect:
    # What `--skip` takes.
    name: str
    # The part of a function that may reach the defect, if it has one.
    find: Callable[[Function], str | None]
    # What then happens to that part.
    effect: str
    # The flag of `iree-compile` that avoids it.
    flag: str | None = None
    # The IR of `fence-joins` does not reach it.
    is_avoided_by_fences: bool = False
    # Where we run IREE ourselves, `backends/iree/compiling.py` finds it in IREE's IR and remedies it.
    is_detected: bool = False
    # Its flag puts tensors at any byte, where a kernel that addresses whole elements misses them.
    misaligns: bool = False


def _dynamic_tensor_at_a_join(function: Function) -> str | None:
    node = first_dynamic_crossing(function.body)
    return node.label if node else None


def _tensor_at_a_join(function: Function) -> str | None:
    for node in function.body.walk():
        if node.kind in CONTROL_FLOW and any(isinstance(value.type, TensorType) for value in node.results):
            return node.label
    return None


def _size_from_data(function: Function) -> str | None:
    return next((node.label for node in function.body.walk() if CLAMPS_SIZES in node.attrs), None)


def _float64(function: Function) -> str | None:
    for arg in function.body.args:
        if getattr(arg.type, "dtype", None) == "f64":
            return f"input '{arg.name}'"
    for node in function.body.walk():
        if any(getattr(value.type, "dtype", None) == "f64" for value in node.results):
            return node.label
        if node.kind == KIND and getattr(as_launch(node).kernel, "has_float64", False):
            return node.label
    return None


def _check(function: Function) -> str | None:
    if is_fenced(function):
        return "the run-time checks, some of which keep it from giving wrong numbers on valid inputs"
    return "the run-time checks" if function.contains(ASSERT) else None


NO_DISTRIBUTION = "--iree-llvmcpu-disable-distribution"
KEEP_BUFFERS = "--iree-preprocessing-transform-spec-filename=" + str(
    Path(__file__).resolve().parent / "iree" / "keep_buffers.mlir"
)

DEFECTS = (
    # IREE packs tensors into one buffer, the static ones first, and rounds each offset up with `util.align`.
    # Its range analysis gives that op no range if the sum might overflow. Where two paths meet, it then takes
    # the offset of the other path for a constant. With an alignment of 1 nothing is added.
    Defect(
        "bounded-sizes",
        _dynamic_tensor_at_a_join,
        "IREE can read a tensor of dynamic size that leaves {} from the wrong offset",
        "--iree-stream-resource-min-offset-alignment=1",
        is_avoided_by_fences=True,
        misaligns=True,
    ),
    # When two sizes of a kernel turn out equal, `deduplicateWorkloads` drops one and renumbers the others
    # wrongly. Sizes that pass a join become equal late. A kernel that is not split reads none of the numbers.
    Defect(
        "whole-workloads",
        _dynamic_tensor_at_a_join,
        "IREE can skip work on a tensor of dynamic size that leaves {}",
        NO_DISTRIBUTION,
        is_avoided_by_fences=True,
        is_detected=True,
    ),
    # IREE repeats our clamp of such a size inside a kernel, which then computes its own size.
    Defect(
        "whole-workloads",
        _size_from_data,
        "IREE may be unable to split a kernel whose size comes from the data",
        NO_DISTRIBUTION,
        is_detected=True,
    ),
    # `AutomaticReferenceCounting` takes each result of an If or a loop for a buffer of its own, and overlooks
    # that a while loop reads its initial values. It has no switch, but leaves alone a function with a call.
    # torch-mlir's backend contract allows none in our output, so the script has IREE add one.
    Defect(
        "keep-buffers",
        _tensor_at_a_join,
        "with threads, IREE can free too early a tensor that leaves {}",
        KEEP_BUFFERS,
        is_avoided_by_fences=True,
    ),
    # `backends/iree/registers.py` describes it.
    Defect(
        "name-register-risk",
        _dynamic_tensor_at_a_join,
        "in rare cases iree-compile overwrites a size that leaves {}; -o FILE.vmfb finds and avoids that",
        is_avoided_by_fences=True,
        is_detected=True,
    ),
    Defect(
        "keep-float64",
        _float64,
        "IREE would compute {} in float32, not float64",
        "--iree-input-demote-f64-to-f32=false",
    ),
    Defect(
        "keep-checks",
        _check,
        "from --iree-opt-level=O1 on, IREE would strip {}",
        "--iree-opt-strip-assertions=false",
    ),
)
