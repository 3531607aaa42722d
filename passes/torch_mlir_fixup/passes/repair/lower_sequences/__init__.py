"""Turns ONNX sequences into tensors, and optionals into a flag and a tensor."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from torch_mlir_fixup.analysis.rules.containers import cuts_single_slices
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.values import Fact, Maybe, Sequence, Tensor, single_integer
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import UNTYPED, TensorType, fact_of, type_of
from torch_mlir_fixup.passes.framework.unit import Declined, Unit
from torch_mlir_fixup.passes.repair.lower_sequences.forms import Flagged, Form, Packed, Sliced, vector
from torch_mlir_fixup.passes.repair.lower_sequences.webs import (
    CONTAINER_OPS,
    Layout,
    find_layouts,
    is_container,
)

_NO_LAYOUT = Declined("it has no sequence or optional that can become tensors")


def run(unit: Unit) -> bool:
    if not unit.function.contains(*CONTAINER_OPS):
        return False
    unit.analyze()
    return unit.rewrite(_Lowering(unit).lower)


class _Lowering:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._layouts = find_layouts(unit.function.body)
        self._forms: dict[Value, Form] = {}
        # A body is rewritten before its loop, so its arguments need their forms from the start.
        self._arg_parts: dict[Value, list[Value]] = {}
        for node in unit.function.body.walk():
            for arg in LoopView(node).carried_args if node.kind == "onnx.Loop" else ():
                self._arg_parts[arg] = self._define(arg, arg.fact)

    def lower(self, node: Node, build: Builder) -> list[Value] | Declined:
        containers = [value for value in (*node.operands, *node.results) if is_container(value)]
        if not any(value in self._layouts for value in containers):
            # Since opset 18, a plain tensor counts as an optional that is present.
            is_plain = node.kind == "onnx.OptionalGetElement" and isinstance(node.operand(0).fact, Tensor)
            return [node.operand(0)] if is_plain else _NO_LAYOUT
        results = list(node.results)
        if node.blocks:
            self._lower_borders(node, build)
            build.nodes.append(node)
            return results
        form = self._lower_op(node, build)
        if isinstance(form, Value):
            return [form]
        self._forms[results[0]] = form
        return results

    # Through If and Loop

    def _define(self, value: Value, fact: Fact) -> list[Value]:
        """New values for the parts of a container that arrives over a border."""
        parts: list[Value] = []

        def part(fact: Fact) -> Value:
            parts.append(Value(type_of(fact) or UNTYPED, fact=fact))
            return parts[-1]

        def form_of(fact: Fact) -> Form:
            if isinstance(fact, Maybe):
                present = part(fact_of(TensorType("i1", ())))
                return Flagged(present, form_of(fact.content) if fact.content else None)
            if not isinstance(fact, Sequence):
                return part(fact)
            if fact.items is not None:
                return list(map(part, fact.items))
            layout = self._layout(value)
            data, count = (
                part(fact_of(TensorType(layout.dtype, (None,)))),
                part(fact_of(TensorType("si64", (1,)))),
            )
            axes = [axis for axis, size in enumerate(layout.shape) if size is None]
            return Packed(
                layout, data, count, {axis: part(fact_of(TensorType("si64", (None,)))) for axis in axes}
            )

        if value not in self._layouts:
            return [value]
        self._forms[value] = form_of(fact)
        return parts

    def _parts(self, build: Builder, form: Form | None, fact: Fact, owner: Value) -> Iterator[Value]:
        """The parts that `_define` expects for `fact`. An absent optional holds zeros."""
        if isinstance(fact, Maybe):
            assert isinstance(form, Flagged)
            yield form.present
            yield from self._parts(build, form.content, fact.content, owner) if fact.content else ()
        elif isinstance(fact, Sequence) and fact.items is None:
            yield from self._packed(build, form or [], owner).parts()
        elif isinstance(fact, Sequence) and fact.items is not None:
            items = [None] * len(fact.items) if form is None else self._listed(build, form, len(fact.items))
            for item, item_fact in zip(items, fact.items):
                yield from self._parts(build, item, item_fact, owner)
        elif isinstance(form, Value):
            yield form
        else:
            assert isinstance(fact, Tensor)
            sizes = [dim if isinstance(dim, int) else 0 for dim in fact.shape or ()]
            yield build.zeros(fact.dtype or "f32", sizes)

    def _spread(self, build: Builder, values: list[Value], like: list[Value]) -> list[Value]:
        parts: list[Value] = []
        for value, border in zip(values, like):
            if value in self._layouts:
                parts += self._parts(build, self._forms[value], border.fact, value)
            else:
                parts.append(value)
        return parts

    def _lower_borders(self, node: Node, build: Builder) -> None:
        self._unit.record(node, "unpacked", "its sequences and optionals became tensors and flags")
        if node.kind == "onnx.If":
            old = node.results
            for block in node.blocks:
                block.outputs = self._spread(build.within(block.nodes), block.outputs, old)
            node.results = []
            for result in old:
                for part in self._define(result, result.fact):
                    node.add_result(part)
            return
        loop = LoopView(node)
        args = loop.carried_args
        initial = self._spread(build, loop.initial, args)
        arg_parts = [part for arg in args for part in self._arg_parts[arg]]
        yields = self._spread(build.within(loop.body.nodes), loop.carried_yields, args)
        results: list[Value] = []
        for result, arg in zip(loop.carried_results, args):
            results += self._define(result, arg.fact)
        loop.set_carried(initial, arg_parts, yields, results)

    # Changing between forms

    def _layout(self, value: Value) -> Layout:
        layout = self._layouts[value]
        assert layout
        return layout

    def _packed(self, build: Builder, form: Form, owner: Value) -> Packed:
        if isinstance(form, list):
            return Packed.of(build, self._layout(owner), form)
        assert isinstance(form, Packed | Sliced)
        return form if isinstance(form, Packed) else form.packed(build, self._layout(owner))

    def _listed(self, build: Builder, form: Form, length: int) -> list[Value]:
        if isinstance(form, list):
            return form
        assert isinstance(form, Packed | Sliced)
        return [form.at(build, vector(build, index)) for index in range(length)]

    def _count(self, build: Builder, form: Form) -> Value:
        if isinstance(form, list):
            return vector(build, len(form))
        assert isinstance(form, Packed | Sliced)
        return form.count if isinstance(form, Packed) else form.count(build)

    # The ops

    def _lower_op(self, node: Node, build: Builder) -> Form:
        op, operands = node.op[5:], [value for value in node.operands if value]
        if op in ("SequenceEmpty", "SequenceConstruct"):
            return operands
        if op == "SplitToSequence":
            return self._split(node, build)
        if op == "Optional":
            content = self._forms.get(operands[0], operands[0]) if operands else None
            return Flagged(build.array(np.array(bool(operands))), content)
        form = self._forms[operands[0]]
        if op in ("OptionalHasElement", "OptionalGetElement") and isinstance(form, Flagged):
            if op == "OptionalHasElement":
                return form.present
            if node in self._unit.findings.unproven:
                self._unit.check(build, node, form.present, "its optional must hold a value")
            assert form.content is not None
            return form.content
        if op == "SequenceLength":
            return build.scalar(self._count(build, form))
        if op == "ConcatFromSequence":
            return self._concat(node, build, form)
        return self._index(node, build, form) if op.startswith("Sequence") else form

    def _split(self, node: Node, build: Builder) -> Sliced:
        source, split = node.operand(0), node.optional_operand(1)
        axis = node.attrs.get("axis", 0) % (source.tensor.rank or 1)
        if cuts_single_slices(split.tensor if split else None, node.attrs.get("keepdims", 1)):
            split = None
        if split and split.tensor.dtype != "si64":
            split = build.onnx("Cast", split, to=TO_ONNX["si64"])
        if split and split.tensor.shape:
            if (fill := split.tensor.fill) is None:
                total = build.reduce("ReduceSum", split, [0])
            else:
                total = build.onnx("Mul", build.size(split, 0), [fill])
            adds_up = build.onnx("Equal", total, build.size(source, axis))
            if single_integer(adds_up.fact) != 1:
                self._unit.check(build, node, adds_up, "its sizes must add up to the size of the axis")
        fact = node.results[0].fact
        keep_axis = bool(split or node.attrs.get("keepdims", 1))
        shape = fact.pattern.shape if isinstance(fact, Sequence) and fact.pattern and split else None
        size = shape[axis] if shape else None
        return Sliced(source, axis, split, keep_axis, size if isinstance(size, int) else None)

    def _index(self, node: Node, build: Builder, form: Form) -> Form:
        """SequenceAt, SequenceInsert and SequenceErase."""
        owner, inserts = node.operand(0), node.op == "onnx.SequenceInsert"
        given = node.optional_operand(1 + inserts)
        items = [node.operand(1)] if inserts else []
        fact = owner.fact
        assert isinstance(fact, Sequence)
        end = fact.length if inserts else -1
        known = single_integer(given.fact) if given else end
        reads_one_item = node.op == "onnx.SequenceAt"
        wants_list = isinstance(form, list) or not reads_one_item
        if fact.items is not None and isinstance(known, int) and wants_list:
            listed = self._listed(build, form, len(fact.items))
            if reads_one_item:
                return listed[known]
            rest = listed[known:] if inserts else listed[known:][1:]
            return listed[:known] + items + rest
        position = None
        if given or not inserts:
            position = self._position(node, build, given, self._count(build, form), inserts)
        if node.op == "onnx.SequenceAt":
            assert position
            source = form if isinstance(form, Sliced) else self._packed(build, form, owner)
            return source.at(build, position)
        return self._packed(build, form, owner).splice(build, position, not inserts, items)

    def _position(
        self, node: Node, build: Builder, given: Value | None, count: Value, may_be_end: bool
    ) -> Value:
        if given and given.tensor.shape not in ((), (1,)):
            # onnxruntime reads the first element, however many there are.
            given = build.onnx("Gather", build.onnx("Reshape", given, [-1]), 0)
        if given:
            position = build.onnx("Reshape", build.onnx("Cast", given, to=TO_ONNX["si64"]), [1])
        else:
            position = vector(build, -1)
        position = build.onnx(
            "Where", build.onnx("Less", position, 0), build.onnx("Add", position, count), position
        )
        if node in self._unit.findings.unproven:
            below_end = build.onnx("LessOrEqual" if may_be_end else "Less", position, count)
            inside = build.onnx("And", build.onnx("GreaterOrEqual", position, 0), below_end)
            self._unit.check(build, node, inside, "its position must lie inside the sequence")
        return position

    def _concat(self, node: Node, build: Builder, form: Form) -> Value:
        owner, stacked = node.operand(0), bool(node.attrs.get("new_axis"))
        fact, axis = owner.fact, node.attrs.get("axis", 0)
        assert isinstance(fact, Sequence)
        if fact.items is not None:
            items = self._listed(build, form, len(fact.items))
            if stacked:
                items = [build.onnx("Unsqueeze", item, [axis]) for item in items]
            return build.onnx("Concat", *items, axis=axis)
        packed = self._packed(build, form, owner)
        axis %= len(packed.layout.shape) + stacked
        if node in self._unit.findings.unproven:
            self._unit.check(
                build, node, build.onnx("Greater", packed.count, 0), "its sequence must not be empty"
            )
        shared = fact.pattern.shape if fact.pattern else None
        for other in packed.sizes:
            if (stacked or other != axis) and not (shared and shared[other] is not None):
                self._unit.check(
                    build, node, packed.is_uniform(build, other), f"its tensors must agree in size {other}"
                )
        return packed.concat(build, axis, stacked)
