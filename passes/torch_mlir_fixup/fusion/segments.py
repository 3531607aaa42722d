"""A Loop that reduces a slice in each iteration, as an embedding bag does, for all iterations at once.

Each value of its body becomes one that holds all iterations: numbers, segments or results.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

from torch_mlir_fixup.build.arrays import along, arange, clamp, maximum, where
from torch_mlir_fixup.build.conditions import check_data, decline, require
from torch_mlir_fixup.build.tensors import Size, Tensor, emit, op, tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.fusion.anchors.launching import launch, machine
from torch_mlir_fixup.fusion.forms import constants_of
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.kernels.segments import ReduceSegments

_SAME_ELEMENTS = ("Identity", "Unsqueeze", "Squeeze", "Reshape")
_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax")


@dataclass(frozen=True, eq=False)
class Numbers:
    """One integer for each iteration."""

    vector: Tensor


@dataclass(frozen=True, eq=False)
class Segments:
    """For each iteration, a run of `rows`, or the rows that a run of `picks` names, times `weights`."""

    rows: Tensor
    starts: Tensor
    lengths: Tensor
    picks: Tensor | None = None
    weights: Segments | None = None

    def reduced(self, kind: Literal["sum", "max"]) -> Tensor:
        extras = [] if self.picks is None else [self.picks]
        extras += [self.weights.rows, self.weights.starts, self.weights.lengths] if self.weights else []
        kernel = ReduceSegments(machine(), kind, self.picks is not None, self.weights is not None)
        operands = [self.rows, self.starts, self.lengths, *extras]
        return launch(kernel, operands, [self.starts.size(0), *self.rows.shape[1:]])


@dataclass(frozen=True, eq=False)
class Results:
    """A tensor with the iterations as its first axis."""

    stack: Tensor


def all_at_once(loop: LoopView) -> list[Tensor]:
    """The scan outputs. Declines unless every node of the body has such a form."""
    conditions = [loop.condition, None if loop.next_condition is loop.condition_arg else loop.next_condition]
    require(all(not each or single_integer(each.fact) == 1 for each in conditions), "it may end early")
    require(loop.limit and not loop.count, "it has no trip count, or carries a value")
    trips = maximum(Tensor(loop.node.operand(0)).reshape(), 0)
    body = _Body(loop, trips)
    for node in loop.body.nodes:
        body.visit(node)
    return [body.output(*pair) for pair in zip(loop.scan_yields, loop.scan_results)]


class _Body:
    def __init__(self, loop: LoopView, trips: Tensor) -> None:
        self._trips = trips
        self._inner = {*loop.body.args, *(value for node in loop.body.nodes for value in node.results)}
        self._batched: dict[Value, Any] = {loop.body.args[0]: Numbers(arange(trips))}

    def _of(self, value: Value) -> Any:
        if value in self._batched:
            return self._batched[value]
        if value not in self._inner:
            return Tensor(value)
        if (known := value.tensor.constant) is None:
            decline("its body reads a value that has no form for all iterations")
        return tensor(known)

    def visit(self, node: Node) -> None:
        require(node.is_onnx and not node.domain and not node.blocks, f"its body has {node.label}")
        if (
            node.op in ("onnx.Constant", "onnx.Identity", "onnx.Cast")
            and node.results[0].tensor.constant is not None
        ):
            return
        name, operands = node.op.removeprefix("onnx."), [self._of(value) for value in node.operands if value]
        # A check of what it makes names the node of the body.
        current().build.like = node
        rule: Callable[..., Any] | None = None
        match name, operands:
            case _, [Numbers() | Results() | Segments(), *_] if name in _SAME_ELEMENTS:
                rule = self._reshaped
            case "Add" | "Sub" | "Mul" | "Cast", _ if all(isinstance(x, Numbers | Tensor) for x in operands):
                rule = self._arithmetic
            case "Gather", [Tensor(), Numbers() | Segments()] if not node.attrs.get("axis"):
                rule = self._gathered
            case "Slice", [Tensor(), *_]:
                rule = self._sliced
            case "Mul", [Segments(), Segments()]:
                rule = self._weighed
            case _, [Segments(), *_] if name in _REDUCTIONS:
                rule = self._reduced
        if not rule:
            decline(f"its body has {node.label}")
        self._batched[node.results[0]] = rule(node, *operands)

    def output(self, yielded: Value, result: Value) -> Tensor:
        """After no iterations, a Loop makes the dynamic sizes of its rows 0."""
        found, dims = self._of(yielded), result.tensor.shape
        if not isinstance(found, Results) or dims is None:
            decline("it gives something other than reductions")
        sizes = [
            dim if isinstance(dim, int) else where(self._trips > 0, tensor(size, "si64"), 0)
            for dim, size in zip(dims[1:], found.stack.shape[1:], strict=True)
        ]
        return found.stack.reshape(self._trips, *sizes)

    def _reshaped(self, node: Node, x: Any, *_: Any) -> Any:
        if node.op == "onnx.Identity":
            return x
        if isinstance(x, Numbers):
            _require_one_integer(node.results[0])
            return x
        axes, rank = _axes_of(node), node.results[0].tensor.rank
        require(node.op == "onnx.Unsqueeze" and axes and rank, f"its body has {node.label}")
        axes = [axis % (rank or 1) for axis in axes]
        if isinstance(x, Results):
            return Results(op.Unsqueeze(x.stack, [axis + 1 for axis in axes]))
        require(0 not in axes, "it moves the axis of its slices")
        return replace(x, rows=op.Unsqueeze(x.rows, axes))

    def _arithmetic(self, node: Node, *operands: Any) -> Numbers:
        _require_one_integer(node.results[0])
        require(any(isinstance(x, Numbers) for x in operands), f"{node.label} is the same in each iteration")
        vectors = [x.vector if isinstance(x, Numbers) else x.reshape() for x in operands]
        attrs = {"to": node.attrs["to"]} if node.op == "onnx.Cast" else {}
        return Numbers(emit(node.op.removeprefix("onnx."), *vectors, **attrs)[0])

    def _gathered(self, node: Node, table: Tensor, picks: Numbers | Segments) -> Numbers | Segments:
        if isinstance(picks, Numbers):
            _require_one_integer(node.results[0])
            return Numbers(table.take(picks.vector, 0).flatten())
        numbers, size = picks.rows.to("si64"), table.size(0)
        require(numbers.rank == 1 and _is_a_column(picks), "its indices are no slice of a vector")
        # An index outside all slices may be anything.
        is_wrong = replace(picks, rows=((numbers >= size) | (numbers < 0 - size)).to("f32"))
        check_data(is_wrong.reduced("sum") == 0, f"{node.label}: an index is out of range")
        return replace(picks, rows=table, picks=numbers)

    def _sliced(self, node: Node, rows: Tensor, start: Any, end: Any, *_: Any) -> Segments:
        axes, steps = (node.optional_operand(index) for index in (3, 4))
        is_plain = (not axes or constants_of(axes) == [0]) and (not steps or constants_of(steps) == [1])
        require(is_plain and 0 not in rows.dims, "it slices another axis, or with steps")
        size = rows.size(0)
        first, last = (self._place(bound, size) for bound in (start, end))
        return Segments(rows, first, maximum(last - first, 0))

    def _place(self, bound: Any, size: Size) -> Tensor:
        if isinstance(bound, Tensor):
            _require_one_integer(bound.value)
            bound = Numbers(bound.reshape().expand(self._trips))
        require(isinstance(bound, Numbers), "a bound of its slice is no single number")
        given = bound.vector.to("si64")
        place: Tensor = clamp(op.Where(given < 0, given + size, given), 0, size)
        return place

    def _weighed(self, node: Node, a: Segments, b: Segments) -> Segments:
        rows, weights = (a, b) if a.picks is not None or _is_a_column(b) else (b, a)
        require(_is_a_column(weights) and rows.weights is None, "it multiplies its slices by no weights")
        require(rows.rows.rank == weights.rows.rank, "it multiplies along another axis")
        fits = (a.lengths == b.lengths) | (a.lengths == 1) | (b.lengths == 1)
        check_data(fits, f"{node.label}: its operands do not broadcast")
        return replace(rows, weights=weights)

    def _reduced(self, node: Node, x: Segments, *_: Any) -> Results:
        require(_axes_of(node) in ([0], [-x.rows.rank]), "it reduces another axis")
        require(x.rows.dtype == "f32" and 0 not in x.rows.dims, "it is not of float32, or always empty")
        total = x.reduced("max" if node.op == "onnx.ReduceMax" else "sum")
        if node.op == "onnx.ReduceMean":
            # onnxruntime's mean of nothing is 0.
            count = maximum(x.lengths, x.weights.lengths) if x.weights else x.lengths
            total = total / along(maximum(count, 1).to("f32"), 0, total.rank)
        return Results(total[:, None] if node.attrs.get("keepdims", 1) else total)


def _is_a_column(x: Segments) -> bool:
    return x.picks is None and x.weights is None and all(dim == 1 for dim in x.rows.dims[1:])


def _axes_of(node: Node) -> list[int]:
    given = node.optional_operand(1)
    return list((constants_of(given) if given else node.attrs.get("axes")) or ())


def _require_one_integer(value: Value) -> None:
    shape, dtype = value.tensor.shape, value.tensor.dtype
    is_single = shape is not None and all(dim == 1 for dim in shape)
    require(is_single and dtype in ("si32", "si64"), "its body computes more than single integers")
