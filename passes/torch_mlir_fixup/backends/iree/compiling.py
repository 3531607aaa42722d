"""Compiles a lowered module with IREE, for `-o model.vmfb` and for `--check` alike."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.backends.iree import dispatches
from torch_mlir_fixup.backends.iree.flags import gpu_of, processor_of
from torch_mlir_fixup.backends.iree.host_code import edit_file
from torch_mlir_fixup.backends.iree.register_remedies import protect_registers
from torch_mlir_fixup.backends.iree.registers import loses_a_value
from torch_mlir_fixup.backends.iree.tool import run_iree_compile, run_our_driver, suits_our_driver
from torch_mlir_fixup.backends.iree.vulkan.phases import lower_to_hal
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.workarounds.iree_defects import NO_DISTRIBUTION
from torch_mlir_fixup.runtime.description import ATTRIBUTE, Description

_WAY_OUT = "fix the dynamic sizes with --input-shape, or write ONNX with -o FILE.onnx"
_OVERWRITTEN_REGISTER = (
    "IREE overwrites a register on some path through this module, which may then give wrong results; "
    + _WAY_OUT
)
_SKIPPED_WORK = (
    "IREE splits a kernel of this module by the wrong size, and may then skip work with no error. "
    f"Only a CPU has a flag against that; {_WAY_OUT}"
)
# IREE cannot split a kernel that computes its own size, which one that it leaves whole may do.
_CANNOT_SPLIT = "failed to resolve workgroup count hint"
# IREE rejects the wheel's TOSA syntax.
_TOSA_TO_LINALG = ",".join(f"tosa-to-{name}" for name in ("scf", "linalg-named", "linalg", "arith", "tensor"))
# Each of IREE's threads sets up all passes again, which takes longer than a small module does.
_FEWEST_BYTES_FOR_THREADS = 2**18
_LISTING = "listing.mlir"
# Only the generic form of every op parses again. The listing needs no weights, and
# the module no path of a temporary file.
_LISTING_FLAGS = [
    "--mlir-print-op-generic",
    "--mlir-elide-elementsattrs-if-larger=16",
    "--mlir-elide-resource-strings-if-larger=16",
    "--iree-vm-bytecode-module-strip-source-map",
]


@dataclass(frozen=True)
class Additions:
    """What the module refers to or carries, and torch-mlir has not seen."""

    description: Description | None = None
    # The MLIR of the functions that it calls.
    kernels: str = ""


class Flatbuffer(NamedTuple):
    """Each of its `risks` says how IREE may have made it wrong, where we have no remedy."""

    path: Path
    risks: list[str]


class _Start(NamedTuple):
    """What a run of IREE reads, and the program that runs."""

    arguments: Sequence[str | Path]
    run: Callable[[Sequence[str | Path]], bytes] = run_iree_compile


def compile_module(
    module: Any, form: str, flags: Sequence[str], folder: Path, additions: Additions | None = None
) -> Flatbuffer:
    """`form` is what `--to` made of the module. Raises `RejectedKernel` if it is one kernel that fails."""
    source, compiled = folder / "model.mlir", folder / "model.vmfb"
    additions = additions or Additions()
    if additions.description and _allocates_on_host(flags):
        additions = replace(additions, description=replace(additions.description, rounds_buffers=True))
    _write(_without_tosa(module) if form == "tosa" else module.operation, additions, source)
    if source.stat().st_size < _FEWEST_BYTES_FOR_THREADS:
        flags = ["--mlir-disable-threading", *flags]
    try:
        start = _compile(source, compiled, flags)
        is_split_wrongly = dispatches.repeats_a_workload(folder / "dispatches")
    except NativeFailure as failure:
        if _CANNOT_SPLIT not in failure.reason or NO_DISTRIBUTION in flags or not processor_of(flags):
            raise
        is_split_wrongly = True
    may_skip_work = is_split_wrongly and not processor_of(flags)
    if is_split_wrongly and not may_skip_work and NO_DISTRIBUTION not in flags:
        flags = [*flags, NO_DISTRIBUTION]
        start = _compile(source, compiled, flags)
    is_sound = not loses_a_value(folder / _LISTING)
    # Our driver protects every module.
    if not is_sound and start.run is not run_our_driver:
        vm_code = folder / "vm.mlirbc"
        start.run([*flags, "--compile-to=vm", "--emit-mlir-bytecode", *start.arguments, "-o", vm_code])
        edit_file(vm_code, protect_registers)
        _to_flatbuffer(_Start([vm_code, "--compile-from=vm"]), compiled, flags)
        is_sound = not loses_a_value(folder / _LISTING)
    for spent in (source, *folder.glob("*.mlirbc")):
        spent.unlink()
    return Flatbuffer(compiled, [_SKIPPED_WORK] * may_skip_work + [_OVERWRITTEN_REGISTER] * (not is_sound))


def _allocates_on_host(flags: Sequence[str]) -> bool:
    return processor_of(flags) is not None and suits_our_driver(flags)


def _write(op: Any, additions: Additions, path: Path) -> None:
    """As text, because the two projects' bytecode need not agree."""
    if additions.description:
        _attach(additions.description, op)
    text = op.get_asm(binary=True, enable_debug_info=True, assume_verified=True)
    # The first brace that begins a line closes the module.
    end = text.index(b"\n}")
    with path.open("wb") as file:
        file.writelines([memoryview(text)[:end], b"\n", additions.kernels.encode(), memoryview(text)[end:]])


def _compile(source: Path, target: Path, flags: Sequence[str]) -> _Start:
    """Leaves the source of each dispatch beside the target. Returns what IREE's last run started from."""
    dumps = target.with_name("dispatches")
    shutil.rmtree(dumps, ignore_errors=True)
    own = [flag.partition("=")[2] for flag in flags if flag.startswith(dispatches.DUMP_FLAG)]
    others = [flag for flag in flags if not flag.startswith(dispatches.DUMP_FLAG)]
    flags, gpu = [*others, f"{dispatches.DUMP_FLAG}={dumps}", "--mlir-print-debuginfo"], gpu_of(flags)
    start = _Start([source], run_our_driver if _allocates_on_host(flags) else run_iree_compile)
    try:
        if gpu and gpu.defects:
            start = _Start(lower_to_hal(source, flags, gpu))
        _to_flatbuffer(start, target, flags)
    except NativeFailure as failure:
        raise dispatches.blamed(failure, dumps) from None
    finally:
        # IREE takes that flag only once.
        for folder in own if dumps.exists() else ():
            shutil.copytree(dumps, folder, dirs_exist_ok=True)
    dispatches.check_limits(dumps, gpu)
    return start


def _to_flatbuffer(start: _Start, target: Path, flags: Sequence[str]) -> None:
    """Leaves the VM code beside the target."""
    start.run([*flags, *listing_flags(target.with_name(_LISTING)), *start.arguments, "-o", target])


def listing_flags(listing: Path) -> list[str]:
    return [f"--iree-vm-bytecode-source-listing={listing}", *_LISTING_FLAGS]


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
