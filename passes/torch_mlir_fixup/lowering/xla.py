"""What XLA asks of a StableHLO module, beyond MLIR's verifier."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.constants import Constant, is_resource
from torch_mlir_fixup.lowering.linking import nested_ops

ENTRY = "main"


def prepare_for_xla(module: Any) -> None:
    with module.context, ir.Location.unknown():
        for op in nested_ops(module.operation):
            if op.name == "stablehlo.constant" and is_resource(op.attributes["value"]):
                _hold_elements_inline(op)
        _add_entry(module)


def _hold_elements_inline(constant: Any) -> None:
    """XLA reads no `dense_resource`."""
    type = constant.result.type
    raw = Constant.of_attribute(constant.attributes["value"]).read()
    if raw is not None:
        constant.attributes["value"] = ir.Attribute.parse(f'dense<"0x{raw.hex()}"> : {type}')


def _add_entry(module: Any) -> None:
    """XLA starts at `main`. The model's function keeps its name, for callers that know it by that."""
    functions = list(module.body.operations)
    name = functions[0].attributes["sym_name"].value
    if len(functions) > 1 or name == ENTRY:
        return
    signature = functions[0].attributes["function_type"]
    attributes = {"sym_name": ir.StringAttr.get(ENTRY), "function_type": signature}
    entry = ir.Operation.create(
        "func.func", attributes=attributes, regions=1, ip=ir.InsertionPoint(functions[0])
    )
    block = entry.regions[0].blocks.append(*signature.value.inputs)
    with ir.InsertionPoint(block):
        callee = {"callee": ir.FlatSymbolRefAttr.get(name)}
        call = ir.Operation.create("func.call", list(signature.value.results), list(block.arguments), callee)
        ir.Operation.create("func.return", [], list(call.results))
