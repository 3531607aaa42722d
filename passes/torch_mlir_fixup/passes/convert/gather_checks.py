"""Batches the run-time checks of tensor data, so that the host waits once: at a block's end or before a loop.

What they guard is safe without them, so the kernels between need not wait for each one.

assert(%a); ...; assert(%b); ...
    =>   ...; %n = item(%a ? (%b ? 0 : 2) : 1); assert(%n != 1); assert(%n != 2)
"""

from __future__ import annotations

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.control import ASSERT, CAN_WAIT, LOOPS
from torch_mlir_fixup.ir.graph import Block, Node
from torch_mlir_fixup.ir.types import BOOL, INT
from torch_mlir_fixup.passes.framework.unit import Unit

# One kernel computes a number, and IREE's runtime gives a kernel at most 32 buffers.
_CHECKS_IN_A_NUMBER = 8


def run(unit: Unit) -> bool:
    function = unit.function
    return function.contains(ASSERT) and _gather(function.body, function.opset)


def _gather(block: Block, opset: int) -> bool:
    nodes: list[Node] = []
    waiting: list[Node] = []
    changed = False
    for node in block.nodes:
        if node.op == ASSERT and node.attrs.pop(CAN_WAIT, None) is not None:
            waiting.append(node)
            changed = True
            continue
        # A loop may never end on what a clamp has let through.
        if any(inner.kind in LOOPS for inner in Block(nodes=[node]).walk()):
            _assert_at_once(waiting, nodes, opset)
        for inner_block in node.blocks:
            changed |= _gather(inner_block, opset)
        nodes.append(node)
    _assert_at_once(waiting, nodes, opset)
    block.nodes = nodes
    return changed


def _assert_at_once(waiting: list[Node], nodes: list[Node], opset: int) -> None:
    for start in range(0, len(waiting), _CHECKS_IN_A_NUMBER):
        _read_as_one_number(waiting[start : start + _CHECKS_IN_A_NUMBER], nodes, opset)
    nodes += waiting
    waiting.clear()


def _read_as_one_number(checks: list[Node], nodes: list[Node], opset: int) -> None:
    build = Builder(nodes, checks[0], opset)
    first_failure = build.array(np.array(0))
    for number, check in reversed(list(enumerate(checks, 1))):
        conversion = check.operand(0).producer
        assert conversion
        first_failure = build.onnx("Where", build.scalar(conversion.operand(0)), first_failure, number)
    on_the_host = build.torch("aten.item", INT, first_failure)
    for number, check in enumerate(checks, 1):
        check.operands = [build.torch("aten.ne.int", BOOL, on_the_host, number)]
