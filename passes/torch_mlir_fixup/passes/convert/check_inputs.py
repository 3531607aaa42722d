"""Asserts that the input dimensions are not 0 which `require-elements` has assumed to be positive."""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.graph import Node
from torch_mlir_fixup.ir.types import BOOL, INT
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function = unit.function
    checks: list[Node] = []
    build = Builder(checks, None, function.opset)
    inputs = {arg.name: arg for arg in function.body.args}
    for (name, axis), failing in function.never_empty.items():
        has_elements = build.torch(
            "aten.gt.int", BOOL, build.torch("aten.size.int", INT, inputs[name], axis), 0
        )
        build.check(has_elements, f"{failing} fails, because size {axis} of input '{name}' is 0")
    function.body.nodes[:0] = checks
    return bool(checks)
