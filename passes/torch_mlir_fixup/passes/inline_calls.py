"""Inlines calls, so that a callee's Ifs are decided with the types that each caller really passes."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.edits import inline_copy, size_of
from torch_mlir_fixup.ir.graph import Node, Program, Value
from torch_mlir_fixup.limits import MAX_INLINED_OPS, MAX_NESTING
from torch_mlir_fixup.passes.base import Pass, Unit


@dataclass(frozen=True)
class InlineCalls(Pass):
    """Inline calls to functions of the same module. Declines declarations; refuses recursion."""

    flag = "fixup-inline-calls"

    def run(self, program: Program, units: list[Unit]) -> None:
        by_name = {(unit.function.shell.parent, unit.function.name): unit for unit in units}
        done: set[Unit] = set()
        called: set[Unit] = set()

        def flatten(unit: Unit, callers: tuple[Unit, ...]) -> None:
            function = unit.function
            if unit in callers or len(callers) > MAX_NESTING:
                raise FixupError(
                    f"function '{function.name}' calls itself, or calls nest over {MAX_NESTING} deep"
                )

            def inline(node: Node, build: Builder) -> list[Value] | None:
                callee = by_name.get((function.shell.parent, node.attrs["callee"].value))
                if callee is None:
                    return None
                flatten(callee, (*callers, unit))
                if 0 != function.opset != callee.function.opset != 0:
                    raise FixupError(
                        f"'{function.name}' and its callee '{callee.function.name}' differ in opset"
                    )
                if len(build.nodes) + size_of(callee.function.body.nodes) > MAX_INLINED_OPS:
                    raise FixupError(
                        f"inlining its calls makes '{function.name}' larger than {MAX_INLINED_OPS} ops"
                    )
                function.opset = function.opset or callee.function.opset
                function.types_are_true &= callee.function.types_are_true
                called.add(callee)
                return inline_copy(callee.function.body, filter(None, node.operands), build.nodes)

            if unit not in done and unit.rewrite(inline, "func.call"):
                unit.invalidate()
            done.add(unit)

        for unit in units:
            flatten(unit, ())
        for unit in called:
            if not unit.function.public:
                units.remove(unit)
                program.functions.remove(unit.function)
                program.removed.append(unit.function)
