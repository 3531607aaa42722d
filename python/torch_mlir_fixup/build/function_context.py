"""What a decomposition may ask about the function around its node. It stays true while nodes are replaced."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from torch_mlir_fixup.analysis.findings import Findings
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.runtime.processors import Processor

_KEEPING_ELEMENTS = ("onnx.Cast", "onnx.Identity", "onnx.Reshape")


class FunctionContext:
    def __init__(
        self,
        body: Block,
        findings: Findings,
        strict: bool = False,
        processor: Processor | None = None,
        has_assertions: bool = True,
        is_for_a_gpu: bool = False,
        lays_out_weights: bool = False,
        has_kernels: bool = False,
    ) -> None:
        self.lays_out_weights, self.has_kernels = lays_out_weights, has_kernels
        self._body, self.findings, self.strict, self.processor = body, findings, strict, processor
        self.checks_data, self.is_for_a_gpu = has_assertions and not strict, is_for_a_gpu
        # The nodes that would have had a check of their data.
        self.unchecked: list[Node] = []
        # The values that follow from constants alone, however large, and those that follow from sizes too.
        self.constants: set[Value] = set()
        self.from_sizes: set[Value] = set()
        # How many operands and outputs each value is.
        self.readers = Counter(body.outputs)
        # For a value that a decomposition has given, the op that it stands for.
        self.replaced: dict[Value, Node] = {}
        self.learn(body.walk())

    @cached_property
    def kinds(self) -> set[str]:
        return {node.kind for node in self._body.walk()}

    @cached_property
    def transposed(self) -> set[Value]:
        """The matrices that some op reads by columns."""
        found = set()
        for node in self._body.walk():
            if node.kind == "onnx.Transpose":
                found.add(node.operand(0))
            elif node.kind == "onnx.Gemm" and node.attrs.get("transB"):
                found.add(node.operand(1))
        return found

    def is_returned(self, value: Value) -> bool:
        """Whether the function returns its elements, in whatever shape and type."""
        for output in self._body.outputs:
            while output is not value and output.producer and output.producer.kind in _KEEPING_ELEMENTS:
                output = output.producer.operand(0)
            if output is value:
                return True
        return False

    def learn(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            operands = list(filter(None, node.operands))
            self.readers.update(operands)
            for block in node.blocks:
                self.readers.update(block.outputs)
            if not node.blocks and self.constants.issuperset(operands):
                self.constants.update(node.results)
            else:
                self.constants.update(value for value in node.results if value.tensor.constant is not None)
            if node.op in ("onnx.Shape", "onnx.Size") or (
                not node.blocks and self.from_sizes.issuperset(operands)
            ):
                self.from_sizes.update(node.results)
            if node.op in ("onnx.Shape", "onnx.Size"):
                # These read no element, and a kernel that is launched anew has the same sizes.
                self.readers.subtract(operands)

    def replace(self, node: Node, results: Mapping[Value, Value]) -> None:
        """The nodes that take its place have been learnt."""
        for old, new in results.items():
            self.readers[new] += self.readers.pop(old, 0)
        unread = [node]
        while unread:
            gone = unread.pop()
            for value in [] if gone.op in ("onnx.Shape", "onnx.Size") else filter(None, gone.operands):
                self.readers[value] -= 1
                source = value.producer
                if not self.readers[value] and source and len(source.results) == 1 and not source.blocks:
                    unread.append(source)
