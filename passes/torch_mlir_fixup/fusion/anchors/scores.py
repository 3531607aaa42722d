"""Finds what is done to the scores of an attention between their product and their softmax."""

from __future__ import annotations

from collections import Counter

from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.stretching import broadcast_shape
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import require
from torch_mlir_fixup.fusion.elementwise import scalar_form
from torch_mlir_fixup.fusion.scalars import Scalar
from torch_mlir_fixup.ir.formulas import constant, term
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.launches import KIND, as_launch
from torch_mlir_fixup.kernels.matrix_product import MatrixProduct

_MOST_STEPS = 12
# Each is an operand, and a kernel can take only so many.
_MOST_MASKS = 4


class Scores:
    """The `formula` turns `inner` into the operand of the softmax, by way of the `masks`."""

    def __init__(self, changed: Tensor) -> None:
        inner = _product_behind(changed.value, _MOST_STEPS)
        if inner is None:
            decline("it is no attention")
        self.inner, self.masks = Tensor(inner), list[Tensor]()
        self._elements: dict[Value, Scalar | None] = {inner: Scalar(term("anchor", "f32"))}
        self._reads: Counter[Value] = Counter()
        element = self._element(changed.value, _MOST_STEPS)
        assert element
        self.formula = element.term
        require(len(self.masks) <= _MOST_MASKS, "it has many masks")
        require(self.inner.rank == changed.rank, "its masks add axes")
        readers = current().context.readers
        require(
            all(readers[value] == count for value, count in self._reads.items()),
            "another op reads its scores",
        )

    def _element(self, value: Value, steps: int) -> Scalar | None:
        """None if the value does not follow from the product."""
        if value not in self._elements:
            self._elements[value] = (
                self._computed(value.producer, steps) if value.producer and steps else None
            )
        return self._elements[value]

    def _computed(self, node: Node, steps: int) -> Scalar | None:
        if not (compute := scalar_form(node, current().build.opset)):
            return None
        found = [self._element(value, steps - 1) for value in node.reads()]
        if not any(found):
            return None
        operands = list(map(Tensor, node.reads()))
        # The node goes, and its check must stay.
        broadcast_shape(operands)
        self._reads.update(x.value for x, element in zip(operands, found) if element)
        return compute(*(element or self._mask(x) for x, element in zip(operands, found)))

    def _mask(self, x: Tensor) -> Scalar:
        if (number := single_number(x)) is not None:
            return Scalar(constant(number, x.dtype))
        values = [mask.value for mask in self.masks]
        if x.value not in values:
            self.masks.append(x)
        return Scalar(term("load", x.dtype, data=[*values, x.value].index(x.value)))


def single_number(x: Tensor) -> float | None:
    known = x.value.tensor.constant
    return known.item() if known is not None and known.size == 1 else None


def is_regrouping(node: Node) -> bool:
    """A Reshape of the batch axes."""
    return (
        node.kind == "onnx.Reshape" and Tensor(node.operand(0)).dims[-2:] == Tensor(node.results[0]).dims[-2:]
    )


def _product_behind(value: Value, steps: int) -> Value | None:
    """The result of a product, with its batch axes as the elementwise ops behind it see them."""
    node = value.producer
    while node and is_regrouping(node):
        node = node.operand(0).producer
    if node and node.kind == KIND and isinstance(as_launch(node).kernel, MatrixProduct):
        return value
    if not (steps and value.producer and scalar_form(value.producer, current().build.opset)):
        return None
    operands = [
        x for x in value.producer.reads() if x.tensor.rank == value.tensor.rank and x.tensor.dtype == "f32"
    ]
    return next(filter(None, (_product_behind(operand, steps - 1) for operand in operands)), None)
