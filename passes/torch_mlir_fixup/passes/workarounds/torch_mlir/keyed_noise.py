"""Computes the random ops that have a seed, or that lie in an If or a loop, from one draw at the entry.

torch-mlir does not lower `seed`, and IREE crashes on its global random state inside a region.

Loop { RandomNormalLike(%x) }   =>   %key = RandomUniform(); Loop { normal(hash(%key, %trip, position)) }
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from torch_mlir_fixup.build import noise
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.function_context import FunctionContext
from torch_mlir_fixup.build.noise import Key
from torch_mlir_fixup.build.tensors import Tensor, op
from torch_mlir_fixup.build.tracing import CURRENT, Trace
from torch_mlir_fixup.ir.control import LOOPS, LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.effects import FOR_SEEDS
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType, fact_of
from torch_mlir_fixup.passes.framework.unit import Unit

_NORMAL = ("onnx.RandomNormal", "onnx.RandomNormalLike")
_OPS = (*_NORMAL, "onnx.RandomUniform", "onnx.RandomUniformLike", "onnx.Bernoulli")
_COUNTER = TensorType("si64", ())


def run(unit: Unit) -> bool:
    body = unit.function.body
    if not unit.function.contains(*_OPS):
        return False
    rewriter = _Rewriter(unit)
    rewriter.block(body, [])
    body.nodes[:0] = rewriter.entry
    substitute(body, rewriter.replaced)
    return bool(rewriter.replaced)


class _Rewriter:
    def __init__(self, unit: Unit) -> None:
        self._function = unit.function
        self._context = FunctionContext(unit.function.body, unit.findings)
        self._keys: dict[bool, Key] = {}
        self._trips: dict[Node, Value] = {}
        self._serials = itertools.count()
        self.entry: list[Node] = []
        self.replaced: dict[Value, Value] = {}

    def block(self, block: Block, loops: list[Node]) -> None:
        nodes: list[Node] = []
        for node in list(block.nodes):
            for inner in node.blocks:
                self.block(inner, [*loops, node] if node.kind in LOOPS and node.is_onnx else loops)
            if not self._needs_a_key(node, block):
                nodes.append(node)
                continue
            with self._tracing(node, nodes):
                result = _drawn(node, self._key_of(node, loops)).value
            result.name = node.results[0].name
            self.replaced[node.results[0]] = result
        block.nodes = nodes
        if loops and block is loops[-1].blocks[0] and loops[-1] in self._trips:
            self._count_trips(loops[-1])

    def _needs_a_key(self, node: Node, block: Block) -> bool:
        if node.kind not in _OPS or (block is self._function.body and "seed" not in node.attrs):
            return False
        return node.results[0].tensor.shape is not None

    @contextmanager
    def _tracing(self, like: Node, nodes: list[Node]) -> Iterator[None]:
        token = CURRENT.set(Trace(like, Builder(nodes, like, self._function.opset), self._context))
        try:
            yield
        finally:
            CURRENT.reset(token)

    def _key_of(self, node: Node, loops: list[Node]) -> Key:
        """As in onnxruntime, two ops with one seed draw alike."""
        seed = node.attrs.get("seed")
        if (has_seed := seed is not None) not in self._keys:
            with self._tracing(node, self.entry):
                draw = op.RandomUniform(shape=[2], high=noise.STEPS)
                self.entry[-1].attrs.update({FOR_SEEDS: 1} if has_seed else {})
                self._keys[has_seed] = Key(*draw.to("si32"))
        own = next(self._serials) if seed is None else int(np.float32(seed).view(np.int32))
        key = self._keys[has_seed].forked(own)
        for loop in loops:
            trip = self._trips.setdefault(loop, Value(_COUNTER, fact=fact_of(_COUNTER)))
            key = key.forked(Tensor(trip).to("si32"))
        return key

    def _count_trips(self, node: Node) -> None:
        """A Scan has no count of its own, so each loop carries one."""
        loop, trip, opset = LoopView(node), self._trips[node], self._function.opset
        first = Builder(self.entry, node, opset).array(np.zeros((), np.int64))
        loop.add_carried(first, trip, Builder(loop.body.nodes, node, opset).onnx("Add", trip, 1), Value())


def _drawn(node: Node, key: Key) -> Tensor:
    attrs, dtype = node.attrs, node.results[0].tensor.dtype
    sizes = Tensor(node.operand(0)).shape if node.operands else attrs["shape"]
    if node.kind == "onnx.Bernoulli":
        return (noise.uniform(key, sizes) < Tensor(node.operand(0)).to("f32")).to(dtype)
    wide = "f64" if dtype == "f64" else "f32"
    if node.kind in _NORMAL:
        standard, offset, width = noise.normal(key, sizes), attrs.get("mean", 0), attrs.get("scale", 1)
    else:
        standard, offset = noise.uniform(key, sizes), attrs.get("low", 0)
        width = attrs.get("high", 1) - offset
    return (standard.to(wide) * float(width) + float(offset)).to(dtype)
