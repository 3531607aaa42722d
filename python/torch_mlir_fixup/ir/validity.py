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
    if signature is None or node.op in _EITHER_FORM:
        return
    for index in range(signature.least_operands):
        if node.optional_operand(index) is None and not signature.is_optional(index):
            name = signature.operand_names[min(index, len(signature.operand_names) - 1)]
            raise FixupError(f"{node.label} is malformed: it lacks operand {index} ('{name}')")
    if not node.results:
        raise FixupError(f"{node.label} is malformed: it has no result")


# onnxruntime takes these with an empty name for an operand that their schema requires.
_EITHER_FORM = ("onnx.Resize", "onnx.OptionalHasElement")
