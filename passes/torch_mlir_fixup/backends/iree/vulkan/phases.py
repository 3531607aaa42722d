"""Takes a module through IREE's phases up to `hal`, with our edits between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch_mlir_fixup.backends.iree.assertions import outline_assertions
from torch_mlir_fixup.backends.iree.flags import with_every_number
from torch_mlir_fixup.backends.iree.host_code import edit_file
from torch_mlir_fixup.backends.iree.stack import grow_stack_before_waits
from torch_mlir_fixup.backends.iree.tool import run_iree_compile
from torch_mlir_fixup.backends.iree.vulkan.barriers import add_barriers
from torch_mlir_fixup.backends.iree.vulkan.bindings import pad_bindings
from torch_mlir_fixup.backends.iree.vulkan.narrowing import narrow
from torch_mlir_fixup.backends.iree.vulkan.remainders import mend_remainders
from torch_mlir_fixup.backends.iree.vulkan.waits import wait_on_host
from torch_mlir_fixup.devices.gpus import (
    MISSING_BARRIERS,
    MISSING_NUMBERS,
    RACING_WAKEUPS,
    SHORT_BINDINGS,
    STALE_COPIES,
    WRONG_REMAINDER,
    Gpu,
)

# Each call then records its own commands, which name their buffers.
_DIRECT_COMMANDS = "--iree-hal-indirect-command-buffers=false"


def lower_to_hal(source: Path, flags: Sequence[str], gpu: Gpu) -> list[str | Path]:
    """Returns the arguments with which `iree-compile` goes on from there."""
    common = ["--emit-mlir-bytecode"]
    common += with_every_number(flags) if MISSING_NUMBERS in gpu.defects else flags
    common += [_DIRECT_COMMANDS] if gpu.defects & {STALE_COPIES, SHORT_BINDINGS} else []
    between, target = source.with_name("kernels.mlirbc"), source.with_name("hal.mlirbc")
    run_iree_compile(
        [*common, "--mlir-print-op-generic", "--compile-to=executable-targets", source, "-o", between]
    )
    edit_file(between, lambda module: _mend_kernels(module, gpu))
    run_iree_compile(
        [*common, "--compile-from=executable-targets", "--compile-to=hal", between, "-o", target]
    )
    between.unlink()
    edit_file(target, lambda module: _mend_host(module, gpu))
    return [target, "--compile-from=hal"]


def _mend_kernels(module: Any, gpu: Gpu) -> None:
    for kernel in _kernels(module.operation):
        if MISSING_BARRIERS in gpu.defects:
            add_barriers(kernel)
        if WRONG_REMAINDER in gpu.defects:
            mend_remainders(kernel)
        if MISSING_NUMBERS in gpu.defects:
            narrow(kernel, gpu)


def _mend_host(module: Any, gpu: Gpu) -> None:
    outline_assertions(module.operation)
    if SHORT_BINDINGS in gpu.defects:
        pad_bindings(module)
    # Last, since the padding queues copies of its own.
    if RACING_WAKEUPS in gpu.defects:
        wait_on_host(module)
    grow_stack_before_waits(module.operation)


def _kernels(op: Any) -> Iterator[Any]:
    for inner in op.regions[0].blocks[0].operations:
        if inner.operation.name == "spirv.module":
            yield inner.operation
        elif inner.operation.name in ("hal.executable", "hal.executable.variant", "builtin.module"):
            yield from _kernels(inner.operation)
