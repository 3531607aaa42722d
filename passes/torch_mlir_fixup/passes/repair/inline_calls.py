"""Inlines calls, so that a callee's Ifs are decided with the types that each caller really passes."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.edits import inline_copy, rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.limits import MAX_INLINED_OPS, MAX_NESTING
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.contains("func.call"):
        return False
    inliner = _Inliner(unit)
    if inliner.size_when_inlined(function, ()) > MAX_INLINED_OPS:
        raise FixupError(f"inlining its calls makes '{function.name}' larger than {MAX_INLINED_OPS} ops")

    def inline(node: Node, build: Builder) -> list[Value] | Declined:
        values = inliner.inline(node, build.nodes)
        return Declined("its callee has no body in the torch dialect") if values is None else values

    return unit.rewrite(inline, "func.call")


class _Inliner:
    def __init__(self, unit: Unit) -> None:
        self._caller, self._program = unit.function, unit.program
        parent = unit.function.shell.parent
        self._callees = {f.name: f for f in unit.program.functions if f.shell.parent == parent}
        self._sizes: dict[Function, int] = {}

    def _callee(self, node: Node) -> Function | None:
        return self._callees.get(node.attrs["callee"].value) if node.op == "func.call" else None

    def size_when_inlined(self, function: Function, callers: tuple[Function, ...]) -> int:
        if function in callers or len(callers) > MAX_NESTING:
            raise FixupError(
                f"function '{function.name}' calls itself, or calls nest over {MAX_NESTING} deep"
            )
        if function not in self._sizes:
            size = 0
            for node in function.body.walk():
                callee = self._callee(node)
                size += self.size_when_inlined(callee, (*callers, function)) if callee else 1
            self._sizes[function] = size
        return self._sizes[function]

    def inline(self, node: Node, before: list[Node]) -> list[Value] | None:
        callee, caller = self._callee(node), self._caller
        if callee is None:
            return None
        if caller.opset and callee.opset and caller.opset != callee.opset:
            raise FixupError(f"'{caller.name}' and its callee '{callee.name}' differ in opset")
        caller.opset = caller.opset or callee.opset
        caller.types_are_true &= callee.types_are_true
        is_needed = callee.public or callee.name in self._program.referenced_elsewhere
        if not is_needed and callee not in self._program.removed:
            self._program.removed.append(callee)
        copy = Block()
        copy.outputs = inline_copy(callee.body, filter(None, node.operands), copy.nodes)
        rewrite(copy, self.inline)
        before += copy.nodes
        return copy.outputs
