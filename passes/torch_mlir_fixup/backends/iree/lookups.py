"""Finds each kernel once, when the module loads. IREE would search for its name in every call, or trip."""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import hal, util

from torch_mlir_fixup.backends.iree.host_code import is_made_by, is_public, make, prepend


def look_up_kernels_once(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`."""
    initializer = ir.Operation.create("util.initializer", regions=1, attributes=_no_arguments(), ip=False)
    module.regions[0].blocks[0].append(initializer)
    end = util.ReturnOp([], ip=ir.InsertionPoint(initializer.regions[0].blocks.append()))
    numbers: dict[Any, Any] = {}
    # An initializer, which would run before ours, may call any other function.
    for function in filter(is_public, ir.get_ops_of_type(module, util.FuncOp)):
        for lookup in ir.get_ops_of_type(function, hal.ExecutableLookupFunctionOp):
            executable, kernel = lookup.operands[0], lookup.attributes["entry_point"]
            if not is_made_by(executable, "util.global.load"):
                continue
            if kernel not in numbers:
                name = f"fixup.kernel_{len(numbers)}"
                prepend(module, f"util.global private @{name} : i64")
                numbers[kernel] = {"global": ir.FlatSymbolRefAttr.get(name)}
                with ir.InsertionPoint(end):
                    found = make(lookup.name, "i64", executable.owner.clone().result, entry_point=kernel)
                    ir.Operation.create("util.global.store", [], [found], numbers[kernel])
            with ir.InsertionPoint(lookup):
                lookup.result.replace_all_uses_with(make("util.global.load", "i64", **numbers[kernel]))
            lookup.erase()


def _no_arguments() -> dict[str, Any]:
    return {"function_type": ir.Attribute.parse("() -> ()")}
