"""Kernels as ops, for decompositions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.tensors import Size, Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.launches import KIND, Launch, as_launch, make_launch
from torch_mlir_fixup.kernels.kernel import Kernel


class Launched(NamedTuple):
    kernel: Kernel
    operands: list[Tensor]


def machine() -> Machine:
    processor = current().context.processor
    assert processor
    return Machine.of(processor)


def require_floats(*tensors: Tensor) -> None:
    require(all(x.dtype == "f32" for x in tensors), "it is not of float32")
    require_elements(*tensors)


def require_elements(*tensors: Tensor) -> None:
    require(all(0 not in x.dims for x in tensors), "it is always empty")


def launch(kernel: Kernel, operands: Sequence[Tensor], sizes: Sequence[Size], dtype: str = "f32") -> Tensor:
    """The kernel's one result, which has these sizes."""
    build = current().build
    static = tuple(size if isinstance(size, int) else None for size in sizes)
    dynamic = [
        size.reshape().value if size.rank else size.value for size in sizes if isinstance(size, Tensor)
    ]
    values = [*(x.value for x in operands), *dynamic]
    node = make_launch(Launch(kernel, len(operands), dtype, static), values, Value(), build.like)
    build.nodes.append(node)
    build.infer(node)
    return Tensor(node.results[0])


def launched_alone(x: Tensor) -> Launched | None:
    """The kernel that gives `x`, if only the op at hand reads that."""
    node = x.value.producer
    if not node or node.kind != KIND or current().context.readers[x.value] != 1:
        return None
    call = as_launch(node)
    assert isinstance(call.kernel, Kernel)
    return Launched(call.kernel, [Tensor(node.operand(index)) for index in range(call.operands)])
