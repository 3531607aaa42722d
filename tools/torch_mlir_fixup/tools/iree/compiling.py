"""Runs `iree-compile`, for `-o model.vmfb` and for `--check` alike."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.native import NativeFailure, failure_of
from torch_mlir_fixup.passes.workarounds.iree.whole_workloads import FLAG as WHOLE_WORKLOADS
from torch_mlir_fixup.tools.iree.register_remedies import protect_registers
from torch_mlir_fixup.tools.iree.registers import loses_a_value

# Here the kernels are known, and no code is generated yet.
_STAGE = "executable-sources"
# IREE cannot split a kernel that computes its own size, which one that it leaves whole may do.
_CANNOT_SPLIT = "failed to resolve workgroup count hint"
THIS_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
_OTHER_TARGETS = {"--iree-hal-target-backends", "--iree-hal-target-device"}
_OTHER_CPUS = {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}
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


def flag_name(flag: str) -> str:
    return flag.partition("=")[0]


def all_flags(needed: Sequence[str], given: Sequence[str]) -> list[str]:
    """This machine's CPU and the flags that the model needs, unless the user's say otherwise."""
    taken = set(map(flag_name, given))
    if taken & _OTHER_TARGETS:
        taken |= {"--iree-hal-target-device", "--iree-hal-local-target-device-backends"}
        if "--iree-hal-target-device=local" in given:
            taken.discard("--iree-hal-local-target-device-backends")
    if taken & _OTHER_CPUS:
        taken.add("--iree-llvmcpu-target-cpu")
    return [flag for flag in (*THIS_CPU, *needed) if flag_name(flag) not in taken] + list(given)


def compile_module(module: Any, form: str, flags: Sequence[str], folder: Path) -> Compiled:
    """`form` is what `--to` made of the module. A failure names the node, through its location."""
    op = _without_tosa(module) if form == "tosa" else module.operation
    source, compiled = folder / "model.mlir", folder / "model.vmfb"
    # Text, because the two projects' bytecode need not agree.
    with source.open("wb") as file:
        op.print(file=file, binary=True, enable_debug_info=True, assume_verified=True)
    staged = folder / "staged.mlir"
    _run(source, staged, [*flags, f"--compile-to={_STAGE}", "--mlir-print-debuginfo"])
    source.unlink()
    with staged.open("rb") as lines:
        if any(map(_repeats_a_workload, lines)):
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
    from iree.compiler.tools.binaries import find_tool

    command = [find_tool("iree-compile"), *flags, "--mlir-print-op-on-diagnostic=false", source, "-o", target]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise failure_of("iree-compile", "iree-compile", done.stderr, done.returncode)


def _repeats_a_workload(line: bytes) -> bool:
    """The trace of the defect that `passes/workarounds/iree/whole_workloads.py` describes."""
    lists = [match.split(b", ") for match in re.findall(rb"workgroup_count_from_slice\(([^)]*)\)", line)]
    return any(len(set(sizes)) < len(sizes) for sizes in lists)


def _without_tosa(module: Any) -> Any:
    op = module.operation.clone().operation
    try:
        PassManager.parse(f"builtin.module(func.func({_TOSA_TO_LINALG},canonicalize))", op.context).run(op)
    except ir.MLIRError as error:
        raise FixupError(f"cannot lower TOSA for IREE: {first_error(error)}") from None
    return op
