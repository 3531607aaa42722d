"""Runs `iree-compile`, for `-o model.vmfb` and for `--check` alike."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.backends.iree.register_remedies import protect_registers
from torch_mlir_fixup.backends.iree.registers import loses_a_value
from torch_mlir_fixup.backends.iree.tool import run_iree_compile
from torch_mlir_fixup.errors import FixupError, UpstreamChanged
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.workarounds.iree.whole_workloads import FLAG as WHOLE_WORKLOADS
from torch_mlir_fixup.runtime.description import ATTRIBUTE, Description

# Here the kernels are known, and no code is generated yet.
_STAGE = "executable-sources"
# IREE cannot split a kernel that computes its own size, which one that it leaves whole may do.
_CANNOT_SPLIT = "failed to resolve workgroup count hint"
_WORKLOAD = re.compile(rb"workgroup_count_from_slice\(([^)]*)\)")
# IREE rejects the wheel's TOSA syntax.
_TOSA_TO_LINALG = ",".join(f"tosa-to-{name}" for name in ("scf", "linalg-named", "linalg", "arith", "tensor"))
# Only the generic form of every op parses again. The listing needs no weights, and
# the module no path of a temporary file.
_LISTING_FLAGS = [
    "--mlir-print-op-generic",
    "--mlir-elide-elementsattrs-if-larger=16",
    "--mlir-elide-resource-strings-if-larger=16",
    "--iree-vm-bytecode-module-strip-source-map",
]


class Compiled(NamedTuple):
    """Unless `registers_are_sound`, some path through the module loses a value."""

    path: Path
    registers_are_sound: bool


def compile_module(
    module: Any, form: str, flags: Sequence[str], folder: Path, description: Description | None = None
) -> Compiled:
    """`form` is what `--to` made of the module. A failure names the node, through its location."""
    op = _without_tosa(module) if form == "tosa" else module.operation
    if description:
        _attach(description, op)
    source, compiled = folder / "model.mlir", folder / "model.vmfb"
    # Text, because the two projects' bytecode need not agree.
    with source.open("wb") as file:
        op.print(file=file, binary=True, enable_debug_info=True, assume_verified=True)
    staged = folder / "staged.mlir"
    _run(source, staged, [*flags, f"--compile-to={_STAGE}", "--mlir-print-debuginfo"])
    source.unlink()
    if _repeats_a_workload(staged):
        flags = [*flags, WHOLE_WORKLOADS]
    try:
        is_sound = _finish(staged, _STAGE, compiled, flags)
    except NativeFailure as failure:
        if _CANNOT_SPLIT not in str(failure) or WHOLE_WORKLOADS in flags:
            raise
        flags = [*flags, WHOLE_WORKLOADS]
        is_sound = _finish(staged, _STAGE, compiled, flags)
    if not is_sound:
        vm_code = folder / "vm.mlirbc"
        _run(staged, vm_code, [*flags, f"--compile-from={_STAGE}", "--compile-to=vm", "--emit-mlir-bytecode"])
        protect_registers(vm_code)
        is_sound = _finish(vm_code, "vm", compiled, flags)
    staged.unlink()
    return Compiled(compiled, is_sound)


def _finish(source: Path, stage: str, target: Path, flags: Sequence[str]) -> bool:
    """Returns whether IREE has kept every value in its register."""
    listing = target.with_name("listing.mlir")
    listed = [f"--iree-vm-bytecode-source-listing={listing}", *_LISTING_FLAGS]
    _run(source, target, [*flags, f"--compile-from={stage}", *listed])
    return not loses_a_value(listing)


def _run(source: Path, target: Path, flags: Sequence[str]) -> None:
    run_iree_compile([*flags, source, "-o", target])


def _repeats_a_workload(staged: Path) -> bool:
    """The trace of the defect that `passes/workarounds/iree/whole_workloads.py` describes."""
    workloads: list[list[bytes]] = []
    has_dynamic_kernels = False
    with staged.open("rb") as lines:
        for line in lines:
            has_dynamic_kernels |= b"linalg.generic" in line and b"tensor<?" in line
            workloads += [found.split(b", ") for found in _WORKLOAD.findall(line)]
    if has_dynamic_kernels and not workloads:
        raise UpstreamChanged("IREE no longer prints the sizes of its kernels as we read them")
    return any(len(set(sizes)) < len(sizes) for sizes in workloads)


def _attach(description: Description, op: Any) -> None:
    functions = [inner for inner in op.regions[0].blocks[0].operations if inner.operation.name == "func.func"]
    public = [function for function in functions if "sym_visibility" not in function.attributes]
    with op.context:
        reflection = ir.DictAttr.get({ATTRIBUTE: ir.StringAttr.get(description.to_json())})
        (public or functions)[0].attributes["iree.reflection"] = reflection


def _without_tosa(module: Any) -> Any:
    op = module.operation.clone().operation
    try:
        PassManager.parse(f"builtin.module(func.func({_TOSA_TO_LINALG},canonicalize))", op.context).run(op)
    except ir.MLIRError as error:
        raise FixupError(f"cannot lower TOSA for IREE: {first_error(error)}") from None
    return op
