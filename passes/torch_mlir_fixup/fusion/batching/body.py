"""The nodes of a Loop's body, for all iterations at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from torch_mlir_fixup.build.arrays import along, arange, clamp, maximum, pad
from torch_mlir_fixup.build.conditions import check_data, decline, require
from torch_mlir_fixup.build.tensors import Size, Tensor, emit, op, product, tensor, vector
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.fusion.batching.values import Numbers, Results, Segments
from torch_mlir_fixup.fusion.forms import constants_of
from torch_mlir_fixup.ir.control import branch
from torch_mlir_fixup.ir.graph import Block, Node, Value

_SAME_ELEMENTS = ("Identity", "Unsqueeze", "Squeeze", "Reshape")
_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax")
_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
# None of these can fail on single numbers.
_ARITHMETIC = ("Add", "Sub", "Mul", "Cast", *_COMPARISONS)


class Body:
    """Both branches of an If are computed, so nothing in them may fail."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._inner = {*block.args, *(value for node in block.walk() for value in node.results)}
        self.batched: dict[Value, Any] = {}

    def begin(self, trips: Tensor) -> None:
        self._trips = trips
        self.batched[self._block.args[0]] = Numbers(arange(trips))

    def of(self, value: Value) -> Any:
        if value in self.batched:
            return self.batched[value]
        if value not in self._inner:
            return Tensor(value)
        if (known := Tensor(value).constant) is None:
            decline("its body reads a value that has no form for all iterations")
        return tensor(known)

    def stacked(self, value: Value) -> Tensor:
        """With the iterations as its first axis."""
        match self.of(value):
            case Results(stack):
                return stack
            case Numbers(numbers):
                return along(numbers, 0, Tensor(value).rank + 1)
            case Tensor() as same:
                return same[None].expand(self._trips, *same.shape)
        decline("it gives slices that it has not reduced")

    def visit(self, node: Node) -> None:
        name = node.op.removeprefix("onnx.")
        require(node.is_onnx and not node.domain and len(node.results) == 1, f"its body has {node.label}")
        if name in ("Constant", "Identity", "Cast") and Tensor(node.results[0]).constant is not None:
            return
        operands = [self.of(value) for value in node.operands if value]
        # A check of what it makes names the node of the body.
        current().build.like = node
        rule: Callable[..., Any] | None = None
        match name, operands:
            case _, [Numbers() | Results() | Segments(), *_] if name in _SAME_ELEMENTS:
                rule = self._reshaped
            case _, _ if name in _ARITHMETIC and all(isinstance(x, Numbers | Tensor) for x in operands):
                rule = self._arithmetic
            case _, [Segments(), Segments()] if name in _COMPARISONS:
                rule = self._compared
            case "If", [Numbers()]:
                rule = self._chosen
            case "Shape", [Tensor() | Results()]:
                rule = self._sizes
            case "Gather", [Tensor(), Tensor()]:
                rule = self._constant_item
            case "Gather", [Tensor(), Numbers() | Segments()] if not node.attrs.get("axis"):
                rule = self._gathered
            case "Slice", [Tensor(), *_]:
                rule = self._sliced
            case "Mul", [Segments(), Segments()]:
                rule = self._weighed
            case "Div", [Results(), Numbers()]:
                rule = self._divided
            case _, [Segments(), *_] if name in _REDUCTIONS:
                rule = self._reduced
        if not rule:
            decline(f"its body has {node.label}")
        may_fail = rule in (self._compared, self._gathered, self._weighed)
        require(not may_fail or node in self._block.nodes, f"{node.label} may fail inside a branch")
        self.batched[node.results[0]] = rule(node, *operands)

    def _reshaped(self, node: Node, x: Any, *_: Any) -> Any:
        if node.op == "onnx.Identity":
            return x
        if isinstance(x, Numbers):
            _require_one_number(node.results[0])
            return x
        axes, rank = _axes_of(node), node.results[0].tensor.rank
        if isinstance(x, Results) and node.op == "onnx.Reshape" and axes == [-1]:
            return Results(x.stack.reshape(self._trips, product(x.stack.shape[1:])))
        require(node.op == "onnx.Unsqueeze" and axes and rank, f"its body has {node.label}")
        axes = [axis % (rank or 1) for axis in axes]
        if isinstance(x, Results):
            return Results(op.Unsqueeze(x.stack, [axis + 1 for axis in axes]))
        require(0 not in axes, "it moves the axis of its slices")
        return replace(x, rows=op.Unsqueeze(x.rows, axes))

    def _arithmetic(self, node: Node, *operands: Any) -> Numbers | Tensor:
        for x in operands:
            if isinstance(x, Tensor):
                _require_one_number(x.value)
        name = node.op.removeprefix("onnx.")
        attrs = {"to": node.attrs["to"]} if name == "Cast" else {}
        if not any(isinstance(x, Numbers) for x in operands):
            return emit(name, *operands, **attrs)[0]
        vectors = [x.vector if isinstance(x, Numbers) else x.reshape() for x in operands]
        return Numbers(emit(name, *vectors, **attrs)[0])

    def _compared(self, node: Node, *slices: Segments) -> Numbers | Tensor:
        """An If fails unless its condition has one element, so then each of the slices has."""
        conditions = [each.operand(0) for each in self._block.nodes if each.kind == "onnx.If"]
        require(node.results[0] in conditions, "it compares slices")
        require(all(x.rows.rank == 1 and _is_a_column(x) for x in slices), "it compares slices of rows")
        a, b = slices
        check_data((a.lengths == 1) & (b.lengths == 1), f"{node.label}: a condition must have one element")
        numbers = [Numbers(pad(x.rows, {0: (0, 1)}).take(x.starts, 0)) for x in slices]
        self.batched.update(zip((node.operand(0), node.operand(1)), numbers))
        return self._arithmetic(node, *numbers)

    def _chosen(self, node: Node, condition: Numbers) -> Results | Segments:
        blocks, is_taken = [branch(node, taken) for taken in (True, False)], condition.vector
        for block in blocks:
            for inner in block.nodes:
                self.visit(inner)
        current().build.like = node
        a, b = (self.of(block.outputs[0]) for block in blocks)
        if isinstance(a, Segments) and isinstance(b, Segments):
            is_plain = all(x.picks is None and x.weights is None for x in (a, b))
            require(is_plain and a.rows.value is b.rows.value, "its branches slice different tensors")
            starts, lengths = op.Where(is_taken, a.starts, b.starts), op.Where(is_taken, a.lengths, b.lengths)
            return Segments(a.rows, starts, lengths)
        require(isinstance(a, Results) or isinstance(b, Results), "neither of its branches reduces")
        a, b = (self.stacked(block.outputs[0]) for block in blocks)
        require(a.dims[1:] == b.dims[1:], "its branches may differ in shape")
        return Results(op.Where(along(is_taken, 0, a.rank), a, b))

    def _sizes(self, node: Node, x: Tensor | Results) -> Tensor:
        sizes = x.shape if isinstance(x, Tensor) else x.stack.shape[1:]
        return vector(sizes[node.attrs.get("start", 0) : node.attrs.get("end")])

    def _constant_item(self, node: Node, table: Tensor, picks: Tensor) -> Tensor:
        items, places = table.constant, picks.constant
        if items is None or places is None or items.ndim != 1 or not np.isin(places, range(len(items))).all():
            decline(f"its body has {node.label}")
        return tensor(np.asarray(items[places]))

    def _gathered(self, node: Node, table: Tensor, picks: Numbers | Segments) -> Numbers | Segments:
        if isinstance(picks, Numbers):
            _require_one_number(node.results[0])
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
            _require_one_number(bound.value)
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

    def _divided(self, node: Node, x: Results, divisor: Numbers) -> Results:
        require(Tensor(node.operand(1)).rank < x.stack.rank, "its divisor adds axes")
        return Results(x.stack / along(divisor.vector, 0, x.stack.rank))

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


def is_single(value: Value) -> bool:
    shape = value.tensor.shape
    return shape is not None and all(dim == 1 for dim in shape)


def _require_one_number(value: Value) -> None:
    require(is_single(value), "its body computes more than single numbers")
