"""Which ops do more than compute their results, and which may fail."""

from __future__ import annotations

from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.ir.control import CONTROL_FLOW
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType

LIST_MUTATORS = {
    f"torch.aten.{name}" for name in ("append.t", "_set_item.t", "insert.t", "sort.int", "add_.t", "pop.t")
}
_PURE_PREFIXES = ("onnx.", "torch.constant.", "torch.copy.", "torch.prims.", "torch.aten.", "torch.prim.")
_PURE = {"torch.derefine", "torch.tensor_static_info_cast", "torch.vtensor.literal", "torch.tensor.literal"}
_IMPURE = {
    *LIST_MUTATORS,
    *(f"torch.prim.{name}" for name in ("RaiseException", "Print", "SetAttr", "CallMethod", "Store")),
    *(f"torch.prim.{name}" for name in ("Enter", "Exit", "GetAttr", "Load")),
    *(f"torch.aten.{name}" for name in ("_set_item.str", "Delete.Dict_str", "warn")),
}
_TOTAL_NAMES = """abs add amax amin bitwise_and bitwise_not bitwise_or broadcast_to cat ceil clamp clone cos
    eq erf exp flatten floor ge gelu gt le leaky_relu log logical_and logical_not logical_or logical_xor lt
    maximum minimum mul ne neg permute reciprocal relu rsqrt rsub sigmoid sin sqrt squeeze sub sum tanh
    transpose unflatten unsqueeze view where"""
_TOTAL = set(_TOTAL_NAMES.split())
_TOTAL_ON_FLOATS = {"div", "pow", "to"}
PRODUCTS = {"mm", "bmm", "matmul", "convolution"}
_RANDOM = ("rand", "bernoulli", "multinomial", "dropout", "uniform", "normal", "exponential", "rrelu")

# On the draw that the ops with a seed take their numbers from.
FOR_SEEDS = ".fixup.for_seeds"


def aten_name(node: Node) -> str:
    """`add_` for `torch.aten.add_.Tensor`, also where torch-mlir does not know the op."""
    full = node.attrs["name"].value if node.op == "torch.operator" else node.op
    return str(full.removeprefix("torch.").partition(".")[2].partition(".")[0])


def is_in_place(node: Node) -> bool:
    if node.op == "torch.overwrite.tensor.contents":
        return True
    if not node.op.startswith(("torch.aten.", "torch.operator")) or node.op in LIST_MUTATORS:
        return False
    name = aten_name(node)
    if name.endswith("__"):
        return name.startswith("__i") and name not in ("__is__", "__isnot__")
    return name.endswith("_")


def is_random(node: Node) -> bool:
    return any(word in node.op.lower() for word in _RANDOM)


def has_own_effect(node: Node) -> bool:
    """Whether the node itself must run even if nothing uses it. Its regions are not looked at."""
    if node.op.startswith("onnx.") or node.op in CONTROL_FLOW or node.op in _PURE:
        return False
    if not node.op.startswith(_PURE_PREFIXES) or not node.results:
        return True
    return node.op in _IMPURE or is_in_place(node)


def has_effect(node: Node) -> bool:
    return any(map(has_own_effect, Block(nodes=[node]).walk()))


def cannot_fail(node: Node) -> bool:
    """Whether a lowered op is defined for every input, so that it may run where the original skips it."""
    if node.op.startswith("torch.constant.") or node.op in (
        "torch.vtensor.literal",
        "torch.prim.ListConstruct",
    ):
        return True
    if not node.op.startswith("torch.aten.") or has_own_effect(node):
        return False
    for value in filter(None, [*node.operands, *node.results]):
        if not (value.type.is_static if isinstance(value.type, TensorType) else _is_literal(value)):
            return False
    name, dtype = aten_name(node), getattr(node.results[0].type, "dtype", None)
    return name in _TOTAL or name in PRODUCTS or (name in _TOTAL_ON_FLOATS and dtype not in INTEGER_RANGES)


def _is_literal(value: Value) -> bool:
    node = value.producer
    if node and node.op == "torch.prim.ListConstruct":
        return all(_is_literal(item) or getattr(item.type, "is_static", False) for item in node.reads())
    return bool(node and node.op.startswith("torch.constant."))
