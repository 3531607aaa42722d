"""Computes dynamic sizes as `torch.int`s, and hands them to the ops that take sizes.

torch-mlir leaves most arithmetic on sizes in tensors. IREE then runs a kernel for each step, loses track of
which sizes are equal, and fails or shares buffers. torch-mlir also guesses how a dynamic Reshape maps its
axes, and fails on an empty tensor, on a -1 that comes at run time, and on an empty Range.

%n = Mul(Gather(Shape(%x), 0), 2)   =>   %n = NumToTensor(mul.int(size.int(%x, 0), 2))
Reshape(%x : [B,T,8], [B*T,2,4])    =>   split_dim(collapse(%x, 0, 1), 1, 2)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.host_integers import HostIntegers
from torch_mlir_fixup.build.regrouping import groups_of, regroup
from torch_mlir_fixup.build.scalarizing import hide_from_scalarizing
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, Expr, bounds
from torch_mlir_fixup.facts.dtypes import TORCH_DTYPES
from torch_mlir_fixup.facts.values import Shape, single_integer
from torch_mlir_fixup.ir.applied import HOST_SIZES, has_run, mark
from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.launches import KIND
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.passes.framework.unit import Unit

_TAKE_SIZES = {
    f"onnx.{op}" for op in ("Reshape", "ConstantOfShape", "Range", "Expand", "Slice", "Pad", "Tile")
}
_TAKE_SIZES |= {"onnx.Split", "torch.aten.broadcast_to", KIND}
_MATMULS = ("onnx.MatMul", "onnx.Gemm")
_RESHAPES = ("onnx.Reshape", "onnx.Flatten", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Transpose")


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.opset or has_run(HOST_SIZES, function) or not _has_dynamic_sizes(function.body):
        return False
    unit.commit_types()
    replaced: dict[Value, Value] = {}
    before = list(function.body.walk())
    _Rewriter(unit, None, replaced, _uses(function.body)).block(function.body)
    if before == list(function.body.walk()):
        return False
    substitute(function.body, replaced)
    mark(HOST_SIZES, function)
    return True


def _has_dynamic_sizes(body: Block) -> bool:
    """Where only the check of a pruned If reads sizes, the function stays in ONNX operators."""
    for node in body.walk():
        if node.made_by and node.op == ASSERT and isinstance(single_integer(node.operand(0).fact), Expr):
            return True
        values = [*node.operands[:1], *node.results] if node.kind in _TAKE_SIZES else []
        if any(value and isinstance(value.type, TensorType) and not value.type.is_static for value in values):
            return True
    return False


class _Uses(NamedTuple):
    """The operands of Concats and of matmuls, the sizes that Ifs test, and the conditions of checks."""

    pasted: set[Value]
    multiplied: set[Value]
    tested: set[Value]
    checked: set[Value]


def _uses(body: Block) -> _Uses:
    uses = _Uses(set(), set(), set(), set())
    for node in reversed(list(body.walk())):
        if node.kind == "onnx.Concat":
            uses.pasted.update(node.reads())
        if node.kind in _MATMULS or (node.kind in _RESHAPES and node.results[0] in uses.multiplied):
            uses.multiplied.update(node.reads())
        if node.op == ASSERT:
            uses.checked.add(node.operand(0))
        if node.op == "torch.prim.If":
            uses.tested.add(node.operand(0))
        is_tested = not uses.tested.isdisjoint(node.results) and not node.blocks
        if node.kind == "onnx.If" or (is_tested and node.kind not in ("onnx.Shape", "onnx.Size")):
            uses.tested.update(value for value in node.operands if value and value.tensor.integers)
    return uses


class _Rewriter:
    """For one block. `outer` is what the blocks around it can compute."""

    def __init__(
        self, unit: Unit, outer: HostIntegers | None, replaced: dict[Value, Value], uses: _Uses
    ) -> None:
        self._unit, self._replaced, self._uses = unit, replaced, uses
        # A check splits IREE's work. So it moves up to the entry, or to the last check that could not move.
        self._at_split, self._split_nodes = HostIntegers(outer), list[Node]()
        self._checked: set[Dim] = set()
        self._integers = HostIntegers(self._at_split)

    def block(self, block: Block) -> None:
        self._at_split.learn(block.args)
        nodes: list[Node] = []
        for node in block.nodes:
            for inner in node.blocks:
                _Rewriter(self._unit, self._integers, self._replaced, self._uses).block(inner)
            if node.op == ASSERT and self._check_early(
                node, single_integer(node.operand(0).fact), node.attrs["message"]
            ):
                continue
            build = Builder(nodes, node, self._unit.function.opset)
            new = self._replacement(node, build) if len(node.results) == 1 and not node.blocks else None
            if new is None:
                hide_from_scalarizing(node, build)
                nodes.append(node)
            else:
                [old] = node.results
                new = build.cast(new, old.type)
                # A Reshape that changes nothing gives its operand, which may itself have been replaced.
                self._replaced[old] = self._replaced.get(new, new)
            self._integers.learn(node.results)
            if node.op == ASSERT:
                self._integers.hand_outwards()
                self._split_nodes += nodes
                nodes = []
        block.nodes[:] = self._split_nodes + nodes

    def _check_early(self, like: Node, holds: Dim | None, message: str) -> bool:
        is_compiled = self._unit.target.format == "vmfb"
        if not (is_compiled and isinstance(holds, Expr) and self._at_split.knows(holds)):
            return False
        if holds not in self._checked:
            self._checked.add(holds)
            build = Builder(self._split_nodes, like, self._unit.function.opset)
            build.check(self._at_split.truth(build, holds), message)
        return True

    def _replacement(self, node: Node, build: Builder) -> Value | None:
        # IREE merges Ifs that it sees have one condition, and can then take exponential time.
        is_tested = node.results[0] in self._uses.tested
        if node.op == "torch.aten.Bool.Tensor" and not is_tested:
            truth = single_integer(node.operand(0).fact)
            # The host waits for a check anyway. Once it has read the number, what follows needs no kernel.
            is_read = self._unit.target.format == "vmfb" and node.results[0] in self._uses.checked
            if isinstance(truth, Expr) and is_read:
                self._integers.read_if_confined(build, truth)
            if isinstance(truth, Expr) and bounds(truth)[0] >= 0 and self._integers.knows(truth):
                return self._integers.truth(build, truth)
        result = node.results[0].tensor
        if not node.is_onnx or result.shape is None or result.dtype is None:
            return None
        items = result.integers if result.dtype == "si64" and len(result.shape) < 2 else None
        if items and not is_tested and result.constant is None and all(map(self._integers.knows, items)):
            return self._integers.tensor_of(build, items, len(result.shape))
        if node.kind == "onnx.Reshape":
            return self._reshape(node, build)
        if node.kind == "onnx.ConstantOfShape" and result.static_shape is None:
            return self._constant_of_shape(node, build)
        if node.kind == "onnx.Range" and result.static_shape is None:
            return self._range(node, build)
        return None

    def _elements(self, build: Builder, vector: Value) -> list[Dim] | None:
        items = vector.tensor.integers
        for index, item in enumerate(items or ()):
            self._integers.read(build, item, vector, index)
        return items

    def _full(self, build: Builder, sizes: Sequence[Dim], filler: float, dtype: str) -> Value:
        type = TensorType(dtype, tuple(size if isinstance(size, int) else None for size in sizes))
        made = build.int_list(*(self._integers.make(build, size) for size in sizes))
        assert build.like
        # Only 0 and 1 become a fill, which has a buffer of its own. IREE cannot size a fill inside a Concat.
        # It also merges a matmul's operand of zeros with its accumulator, and then cannot tile it.
        is_multiplied = filler == 0 and not self._uses.multiplied.isdisjoint(build.like.results)
        if filler in (0, 1) and self._uses.pasted.isdisjoint(build.like.results) and not is_multiplied:
            name = "aten.ones" if filler else "aten.zeros"
            return build.torch(name, type, made, TORCH_DTYPES[dtype], None, None, None)
        return build.torch(
            "aten.full", type, made, build.literal(filler), TORCH_DTYPES[dtype], None, None, None
        )

    def _constant_of_shape(self, node: Node, build: Builder) -> Value | None:
        value, dtype = node.attrs.get("value"), node.results[0].tensor.dtype
        filler = value.array() if value else None
        if dtype not in TORCH_DTYPES or (value and filler is None):
            return None
        sizes = self._elements(build, node.operand(0))
        if sizes is None:
            return None
        for size in sizes:
            self._keep_error(build, node, ar.at_least(size, 0), "its sizes must not be negative")
        number = 0 if filler is None else filler.item()
        return self._full(build, list(map(ar.as_size, sizes)), number + 0, dtype)

    def _range(self, node: Node, build: Builder) -> Value | None:
        start, limit, step = (node.operand(index) for index in range(3))
        dtype, (count,) = start.tensor.dtype, node.results[0].tensor.shape or (0,)
        stride = single_integer(step.fact)
        if not stride or not isinstance(stride, int) or dtype not in TORCH_DTYPES:
            return None
        if any(value.tensor.rank for value in (start, limit, step)):
            return None
        first, last = (self._integers.scalar(build, bound) for bound in (start, limit))
        if not self._integers.knows(count):
            first, last = (self._integers.scalar(build, bound, anew=True) for bound in (start, limit))
            distance = last - first if stride > 0 else first - last
            count = ar.as_size(ar.floor_div(ar.maximum(distance + abs(stride) - 1, 0), abs(stride)))
        type, length = TensorType(dtype, (None,)), self._integers.make(build, count)
        result = build.torch("aten.arange", type, length, TORCH_DTYPES[dtype], None, None, None)
        if stride != 1:
            result = build.torch("aten.mul.Scalar", type, result, self._integers.make(build, stride))
        if first != 0:
            result = build.torch("aten.add.Scalar", type, result, self._integers.make(build, first), 1)
        return result

    def _reshape(self, node: Node, build: Builder) -> Value | None:
        x, found = node.operand(0), node.results[0].tensor
        source, result = x.tensor.shape, found.shape
        if source is None or result is None or found.dtype is None:
            return None
        is_static = x.tensor.static_shape is not None and found.static_shape is not None
        if is_static and node.operand(1).tensor.constant is not None:
            return None
        if not self._integers.knows(ar.product(source)):
            source = self._integers.sizes_of(x)
        if not all(map(self._integers.knows, result)):
            target = self._elements(build, node.operand(1))
            if target is None:
                return None
            resolved = _resolved(source, target, zero_copies=not node.attrs.get("allowzero"))
            result = tuple(old if isinstance(old, int) else new for old, new in zip(result, resolved))
            if not all(map(self._integers.knows, result)):
                return None
        requirement = "its result must have as many elements as its operand"
        if 0 in source or 0 in result:
            self._keep_equal(build, node, source, result, requirement)
            return self._full(build, result, 0, found.dtype) if found.dtype in TORCH_DTYPES else None
        if not source or not result:
            self._keep_equal(build, node, source, result, requirement)
            ones = TensorType(found.dtype, (1,) * len(source))
            return build.torch(
                "aten.view",
                TensorType(found.dtype, (1,) * len(result)),
                build.cast(x, ones),
                build.int_list(*[1] * len(result)),
            )
        groups = groups_of(source, result)
        for before, after in groups:
            self._keep_equal(build, node, before, after, requirement)
        return regroup(build, self._integers, x, groups)

    def _keep_equal(self, build: Builder, node: Node, a: Shape, b: Shape, requirement: str) -> None:
        self._keep_error(build, node, ar.equal(ar.product(a), ar.product(b)), requirement)

    def _keep_error(self, build: Builder, node: Node, holds: Dim, requirement: str) -> None:
        """No result rests on such a check: it only keeps an error of the original an error."""
        if (
            holds == 1
            or self._unit.options.strict
            or self._check_early(node, holds, f"{node.label}: {requirement}")
        ):
            return
        if self._integers.knows(holds):
            build.check(self._integers.truth(build, holds), f"{node.label}: {requirement}")


def _resolved(source: Shape, target: list[Dim], zero_copies: bool) -> Shape:
    """The sizes that a target stands for, whose 0 and -1 may only show at run time."""
    sizes = list(target)
    for axis, size in enumerate(source[: len(target)] if zero_copies else ()):
        sizes[axis] = ar.select(ar.equal(target[axis], 0), size, target[axis])
    known = ar.product(ar.select(ar.less(size, 0), 1, size) for size in sizes)
    rest = ar.as_size(ar.floor_div(ar.product(source), ar.maximum(known, 1)))
    return tuple(ar.select(ar.less(size, 0), rest, ar.maximum(size, 0)) for size in sizes)
