"""Which tensors IREE may place behind one of dynamic size.

It gives one buffer to all results of the kernels that it launches together, those of static size first.
"""

from __future__ import annotations

from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType

# In some form, each of these gives back its first operand, or a part of its buffer.
_ONNX_VIEWS = """Cast Concat Expand Flatten Gather Identity Pad Reshape Slice Split Squeeze Tile Transpose
    Unsqueeze"""
_TORCH_VIEWS = """aten.broadcast_to aten.clone aten.contiguous aten.detach aten.dropout aten.expand
    aten.flatten.using_ints aten.narrow aten.permute aten.reshape aten.select.int aten.slice.Tensor
    aten.squeeze aten.squeeze.dim aten.to.dtype aten.transpose.int aten.unflatten.int aten.unsqueeze
    aten.view copy.to_tensor copy.to_vtensor prims.collapse prims.split_dim"""
CAST, UPDATE = "torch.tensor_static_info_cast", "torch.aten.slice_scatter"
_VIEWS = {CAST, *(f"onnx.{name}" for name in _ONNX_VIEWS.split())}
_VIEWS |= {f"torch.{name}" for name in _TORCH_VIEWS.split()}
CONSTANTS = ("onnx.Constant", "torch.vtensor.literal")
_READ_SIZES = ("onnx.Shape", "onnx.Size", "torch.aten.size.int")


def is_dynamic(value: Value) -> bool:
    return isinstance(value.type, TensorType) and not value.type.is_static


def uncast(value: Value) -> Value:
    while value.producer and value.producer.op == CAST:
        value = value.producer.operand(0)
    return value


def is_given(value: Value) -> bool:
    """Whether no kernel of its block makes it: an argument, a constant, or a result of control flow."""
    source = uncast(value).producer
    return source is None or bool(source.blocks) or source.kind in CONSTANTS


def is_update_in_place(node: Node) -> bool:
    return node.op == UPDATE and is_given(node.operand(0))


class Allocations:
    def __init__(self, body: Block) -> None:
        blocks = [body, *(block for node in body.walk() for block in node.blocks)]
        self._homes = {node: block for block in blocks for node in block.nodes}
        self._with_dynamic_results = {block for block in blocks if any(map(_allocates_dynamic, block.nodes))}

    def may_share_with_dynamic(self, value: Value) -> bool:
        """Whether its buffer may also hold a tensor of dynamic size."""
        for node in _views_and_source(value):
            if not is_given(node.results[0]) and self._homes.get(node) in self._with_dynamic_results:
                return True
        return False

    def is_alone(self, value: Value, block: Block) -> bool:
        """Whether the block computes it, and no other tensor that outlives the launch."""
        chain = _views_and_source(value)
        if not chain or chain[-1].kind in _VIEWS or is_given(chain[-1].results[0]):
            return False
        tensors = [output for output in block.outputs if isinstance(output.type, TensorType)]
        if len(tensors) > 1 or self._homes.get(chain[-1]) is not block:
            return False
        needed = {value}
        for node in reversed(block.nodes):
            if not needed.isdisjoint(node.results):
                needed.update(node.reads())
            elif node.kind not in _READ_SIZES and any(map(self._is_dynamic_result, node.reads())):
                return False
        return True

    def _is_dynamic_result(self, value: Value) -> bool:
        return is_dynamic(value) and not is_given(value)


def _allocates_dynamic(node: Node) -> bool:
    if node.blocks or node.op == CAST or is_update_in_place(node):
        return False
    return any(map(is_dynamic, node.results))


def _views_and_source(value: Value) -> list[Node]:
    chain = []
    while node := value.producer:
        chain.append(node)
        if node.kind not in _VIEWS:
            break
        value = node.operand(0)
    return chain
