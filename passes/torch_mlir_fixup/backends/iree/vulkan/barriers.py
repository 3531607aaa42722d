"""IREE lets the threads of a kernel pass values through shared memory with no barrier between them.

Its plainest way to compile a kernel spreads each op over the threads by itself. If a Cast is fused into a
product, a thread then reads elements that another has yet to write. So in a kernel without barriers, all
threads now meet before each step that uses shared memory.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.words import emit

_SAME_IN_ALL_THREADS = re.compile("WorkgroupId|NumWorkgroups|WorkgroupSize|SubgroupSize|NumSubgroups")


def add_barriers(kernel: Any) -> None:
    tops = [op.operation for op in kernel.regions[0].blocks[0].operations]
    if not any(op.name == "spirv.GlobalVariable" and _is_shared(op.attributes["type"]) for op in tops):
        return
    for function in (op for op in tops if op.name == "spirv.func"):
        ops = list(_within(function))
        if not any(op.name == "spirv.ControlBarrier" for op in ops):
            _separate_steps(function, _varying(ops))


def _is_shared(pointer: Any) -> bool:
    return str(pointer).endswith(", Workgroup>")


def _children(op: Any) -> list[Any]:
    return [inner.operation for region in op.regions for block in region.blocks for inner in block.operations]


def _within(op: Any) -> Iterator[Any]:
    for child in _children(op):
        yield child
        yield from _within(child)


def _varying(ops: list[Any]) -> set[Any]:
    """The values that may differ between the threads of a workgroup."""
    varying = {result for op in ops if _is_a_source(op) for result in op.results}
    waiting = list(varying)
    while waiting:
        for use in waiting.pop().uses:
            reached = set(_reached_by(use.owner.operation, use.operand_number)) - varying
            varying |= reached
            waiting += reached
    return varying


def _is_a_source(op: Any) -> bool:
    if op.name == "spirv.mlir.addressof" and str(op.result.type).endswith(", Input>"):
        return not _SAME_IN_ALL_THREADS.search(str(op.attributes["variable"]))
    return op.name == "spirv.Variable" or bool(len(op.regions)) or "Atomic" in op.name


def _reached_by(op: Any, operand: int) -> list[Any]:
    if op.name == "spirv.Branch":
        return [op.successors[0].arguments[operand]]
    return [*op.results, *(argument for block in op.successors for argument in block.arguments)]


def _separate_steps(op: Any, varying: set[Any]) -> None:
    """All threads take the same path through the blocks of `op`."""
    for step in _children(op):
        if not any(map(_uses_shared_memory, (step, *_within(step)))):
            continue
        branches = [each for each in _children(step) if len(each.successors) > 1]
        if len(step.regions) and not any(branch.operands[0] in varying for branch in branches):
            _separate_steps(step, varying)
            continue
        with ir.InsertionPoint(step), step.location:
            scope = ir.Attribute.parse("#spirv.scope<Workgroup>")
            semantics = ir.Attribute.parse("#spirv.memory_semantics<AcquireRelease|WorkgroupMemory>")
            emit(
                "ControlBarrier", None, execution_scope=scope, memory_scope=scope, memory_semantics=semantics
            )


def _uses_shared_memory(op: Any) -> bool:
    return op.name in ("spirv.Load", "spirv.Store") and _is_shared(op.operands[0].type)
