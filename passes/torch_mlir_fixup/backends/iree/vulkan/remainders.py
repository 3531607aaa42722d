"""MLIR gives the remainder of the lowest integer the wrong sign, on any Vulkan device.

It divides the absolute values, and takes the dividend for positive if it equals its own. That one does.

select(x == abs(x), r, -r), where r = umod(abs(x), ...)   =>   select(x >= 0, r, -r)
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.words import emit


def mend_remainders(kernel: Any) -> None:
    remainders: list[Any] = []

    def collect(op: Any) -> Any:
        if op.name == "spirv.UMod":
            remainders.append(op)
        return ir.WalkResult.ADVANCE

    kernel.walk(collect)
    for remainder in remainders:
        size = remainder.operands[0]
        if not _is_made_by(size, "spirv.GL.SAbs"):
            continue
        for select in [use.owner for use in remainder.result.uses if use.owner.name == "spirv.Select"]:
            test, dividend = select.operands[0], size.owner.operands[0]
            if _is_made_by(test, "spirv.IEqual") and set(test.owner.operands) == {dividend, size}:
                with ir.InsertionPoint(select), select.location:
                    zero = emit("ISub", dividend.type, dividend, dividend)
                    select.operands[0] = emit("SGreaterThanEqual", test.type, dividend, zero)


def _is_made_by(value: Any, name: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name == name
