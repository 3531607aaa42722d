"""The stock StableHLO lowering gives a remainder the dividend's sign, as C does. PyTorch's has the divisor's.

    %r = remainder(%a, %b)   =>   where(%r != 0 and (%r < 0) != (%b < 0), %r + %b, %r)

The correction leaves a right remainder as it is, so it also holds if the op falls back to linalg.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType
from torch_mlir_fixup.passes.framework.unit import Declined, Unit


def run(unit: Unit) -> bool:
    return unit.rewrite(_correct, "torch.aten.remainder.Tensor", "torch.aten.remainder.Scalar")


def _correct(node: Node, build: Builder) -> list[Value] | Declined:
    type, divisor = node.results[0].type, node.operand(1)
    if not isinstance(type, TensorType) or (type.dtype or "").startswith("ui"):
        return Declined("unsigned integers have no sign")
    flags = TensorType("i1", type.shape)
    rest = build.torch(node.op.removeprefix("torch."), type, *node.operands)
    overload = "Tensor" if isinstance(divisor.type, TensorType) else "Scalar"
    shifted = build.torch(f"aten.add.{overload}", type, rest, divisor, 1)
    signs_differ = build.torch(
        "aten.logical_xor", flags, _is_negative(build, rest), _is_negative(build, divisor)
    )
    is_wrong = build.torch(
        "aten.logical_and", flags, signs_differ, build.torch("aten.ne.Scalar", flags, rest, 0)
    )
    return [build.torch("aten.where.self", type, is_wrong, shifted, rest)]


def _is_negative(build: Builder, value: Value) -> Value:
    if not isinstance(value.type, TensorType):
        dtype = "si64" if value.type == INT else "f64"
        value = build.torch("prim.NumToTensor.Scalar", TensorType(dtype, ()), value)
    assert isinstance(value.type, TensorType)
    return build.torch("aten.lt.Scalar", TensorType("i1", value.type.shape), value, 0)
