"""IREE can read a tensor that left an If or a loop from the wrong offset of its buffer, with no error.

It packs tensors into one buffer at aligned offsets, those of static size first. Its range analysis gives no
range to the aligned form of a size that might overflow, and then takes the other branch's offset for a
constant. A tensor of such a size, or one that may lie behind it, crosses flat here, cut to a length that no
tensor reaches, and its sizes cross beside it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import put_scalars_last
from torch_mlir_fixup.facts.dims import MAX_SIZE, Expr
from torch_mlir_fixup.facts.dtypes import byte_size
from torch_mlir_fixup.ir.control import IFS, LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType, fact_of
from torch_mlir_fixup.passes.framework.unit import Declined, Unit

_ALIGNMENT = 64
# IREE bounds a size of an input by 2^53, which leaves room for this many bytes a row.
_SMALL_ROW = 512


_FLAG = "fixup-bounded-sizes"
_OPS = (*IFS, "torch.prim.Loop")


def run(unit: Unit) -> bool:
    if _FLAG in unit.function.applied or not unit.function.contains(*_OPS):
        return False
    retyped = unit.commit_types()
    crossings = _Crossings(unit)

    def bound(node: Node, build: Builder) -> list[Value] | Declined:
        return crossings.replace(node, build) or Declined("IREE can bound or align what crosses it")

    if not unit.rewrite(bound, *_OPS):
        return retyped
    unit.function.applied += (_FLAG,)
    return True


class _Crossings:
    def __init__(self, unit: Unit) -> None:
        self._args, self._may_check = set(unit.function.body.args), not unit.options.strict
        self._beside_unbounded = set(self._made_while_one_is_needed(unit.function.body))

    def _is_unbounded(self, value: Value) -> bool:
        value = _source(value)
        type, shape = value.type, value.tensor.shape
        if value in self._args or not _is_dynamic(value):
            return False
        assert isinstance(type, TensorType)
        row = byte_size(type.dtype or "", tuple(size for size in type.shape or () if isinstance(size, int)))
        dynamic = [dim for dim in shape or () if isinstance(dim, Expr)]
        is_an_input_size = len(dynamic) == 1 and dynamic[0].symbol and dynamic[0].symbol.origin
        return row % _ALIGNMENT != 0 and not (is_an_input_size and row <= _SMALL_ROW)

    def _made_while_one_is_needed(self, block: Block) -> Iterator[Value]:
        """The values that a block makes before the last use of an unbounded tensor of its own."""
        makers = {node for node in block.nodes if not node.blocks}

        def has_unbounded(values: Iterable[Value]) -> bool:
            return any(_source(value).producer in makers and self._is_unbounded(value) for value in values)

        is_needed = has_unbounded(block.outputs)
        for node in reversed(block.nodes):
            if is_needed and not node.blocks:
                yield from node.results
            is_needed = is_needed or has_unbounded(node.reads())
            for inner in node.blocks:
                yield from self._made_while_one_is_needed(inner)

    def _is_at_risk(self, value: Value) -> bool:
        source = _source(value)
        return self._is_unbounded(source) or (source in self._beside_unbounded and _is_dynamic(source))

    def replace(self, node: Node, build: Builder) -> list[Value] | None:
        return self._if(node, build) if node.kind in IFS else self._loop(LoopView(node), build)

    def _if(self, node: Node, build: Builder) -> list[Value] | None:
        local = {result for block in node.blocks for inner in block.nodes for result in inner.results}
        is_alone = sum(isinstance(result.type, TensorType) for result in node.results) == 1
        # The only tensor that a branch makes and yields has a buffer to itself.
        crossing = [
            index
            for index, incoming in enumerate(zip(*(block.outputs for block in node.blocks)))
            if any(self._is_at_risk(v) for v in incoming if not is_alone or _source(v) not in local)
            and not any(map(_is_bounded_buffer, incoming))
        ]
        if not crossing:
            return None
        for block in node.blocks:
            for parts in self._pack(build.within(block.nodes), [block.outputs[index] for index in crossing]):
                block.outputs += parts
        build.nodes.append(node)
        values = list(node.results)
        for index in crossing:
            parts, values[index] = _unpack(build, values[index])
            for part in parts:
                node.add_result(part)
        return values

    def _loop(self, loop: LoopView, build: Builder) -> list[Value] | None:
        crossing = [
            index
            for index, (initial, yielded) in enumerate(zip(loop.initial, loop.carried_yields))
            if (self._is_at_risk(initial) or self._is_at_risk(yielded)) and not _is_bounded_buffer(yielded)
        ]
        if not crossing:
            return None
        initial = self._pack(build, [loop.initial[index] for index in crossing])
        yielded = self._pack(
            build.within(loop.body.nodes), [loop.carried_yields[index] for index in crossing]
        )
        build.nodes.append(loop.node)
        entry: list[Node] = []
        values, replaced = list(loop.carried_results), {}
        for index, first, following in zip(crossing, initial, yielded):
            arg = loop.carried_args[index]
            arriving, replaced[arg] = _unpack(build.within(entry), arg)
            results, values[index] = _unpack(build, values[index])
            for part in zip(first, arriving, following, results):
                loop.add_carried(*part)
        substitute(loop.body, replaced)
        loop.body.nodes[:0] = entry
        put_scalars_last(loop)
        return values

    def _pack(self, build: Builder, values: list[Value]) -> list[list[Value]]:
        """For each tensor, the parts that cross."""
        packed = [_flatten(build, value) for value in values]
        if self._may_check:
            # IREE starts a new buffer after a check, so no unbounded tensor lies before the cut ones.
            for flat, *_ in packed:
                fits = build.torch("aten.lt.int", BOOL, build.torch("aten.size.int", INT, flat, 0), MAX_SIZE)
                build.check(fits, "a tensor that crosses control flow must have under 2^48 elements")
        # The first cut has no bound where IREE cannot tell that the size is positive.
        return [[_cut(build, _cut(build, flat)), *sizes] for flat, *sizes in packed]


def _source(value: Value) -> Value:
    while value.producer and value.producer.op == "torch.tensor_static_info_cast":
        value = value.producer.operand(0)
    return value


def _is_dynamic(value: Value) -> bool:
    type = value.type
    return (
        isinstance(type, TensorType)
        and bool(type.dtype and type.shape)
        and not (type.mutable or type.is_static)
    )


def _is_bounded_buffer(value: Value) -> bool:
    """What `convert_loop.py` appends to: bounded already, and not to be copied on every trip."""
    source = value.producer
    return bool(source and source.op == "torch.aten.slice_scatter" and value.tensor.rank == 1)


def _open_axes(value: Value) -> list[int]:
    """The sizes that cross beside the flat tensor."""
    assert isinstance(value.type, TensorType)
    shape = value.type.shape or ()
    return [axis for axis, size in enumerate(shape) if not isinstance(size, int) and len(shape) > 1]


def _flat_type(value: Value) -> TensorType:
    assert isinstance(value.type, TensorType)
    return TensorType(value.type.dtype, (None,))


def _flatten(build: Builder, value: Value) -> list[Value]:
    sizes = [build.torch("aten.size.int", INT, value, axis) for axis in _open_axes(value)]
    return [
        build.torch("aten.flatten.using_ints", _flat_type(value), value, 0, -1) if sizes else value,
        *sizes,
    ]


def _cut(build: Builder, flat: Value) -> Value:
    return build.torch("aten.slice.Tensor", _flat_type(flat), flat, 0, 0, MAX_SIZE, 1)


def _unpack(build: Builder, like: Value) -> tuple[list[Value], Value]:
    """New values for the parts that arrive, and the tensor that they stand for."""
    assert isinstance(like.type, TensorType)
    flat = result = Value(_flat_type(like), fact=fact_of(_flat_type(like)))
    sizes = {axis: Value(INT, fact=fact_of(INT)) for axis in _open_axes(like)}
    if sizes:
        shape = [
            size if isinstance(size, int) else sizes[axis] for axis, size in enumerate(like.type.shape or ())
        ]
        result = build.torch("aten.view", like.type, flat, build.int_list(*shape))
    result.fact = like.fact
    return [flat, *sizes.values()], result
