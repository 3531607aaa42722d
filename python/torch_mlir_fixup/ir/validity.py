"""Names a node that no runtime would load, before a pass trips over it."""

from __future__ import annotations

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.control import CONTROL_FLOW, check_structure
from torch_mlir_fixup.ir.graph import Function, Node
from torch_mlir_fixup.ir.schemas import signature_of


def check_nodes(function: Function) -> None:
    for node in function.body.walk():
        if node.blocks or node.op in CONTROL_FLOW:
            check_structure(node, function.opset)
        elif node.is_onnx and not node.domain:
            _check_counts(node, function.opset)


def _check_counts(node: Node, opset: int) -> None:
    signature = signature_of(node.op[5:], opset)
    if signature is None:
        return
    # No operand of a variadic list may be left out.
    is_variadic = signature.most_operands > len(signature.operand_names)
    needed = max(signature.least_operands, len(node.operands) if is_variadic else 0)
    for index in range(_REALLY_NEEDED.get(node.op, needed)):
        if node.optional_operand(index) is None and not signature.is_optional(index):
            name = signature.operand_names[min(index, len(signature.operand_names) - 1)]
            raise FixupError(f"{node.label} is malformed: it lacks operand {index} ('{name}')")
    if not node.results:
        raise FixupError(f"{node.label} is malformed: it has no result")


# onnxruntime takes these with an empty name for an operand that their schema requires.
_REALLY_NEEDED = {"onnx.Resize": 1, "onnx.OptionalHasElement": 0}
