"""IREE can read a tensor that left an If or a loop from the wrong offset of its buffer, with no error.

It packs tensors into one buffer at aligned offsets. Its range analysis gives no range to the aligned form
of a size that might overflow, and then takes the other branch's offset for a constant. Such a tensor crosses
flat here, cut to a length that no tensor reaches, and its sizes cross beside it.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.facts.dims import MAX_SIZE, Expr
from torch_mlir_fixup.facts.dtypes import byte_size
from torch_mlir_fixup.ir.control import LoopView
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import INT, TensorType, fact_of
from torch_mlir_fixup.passes.base import Unit, Workaround
from torch_mlir_fixup.passes.loop_forms import put_scalars_last

_ALIGNMENT = 64
# IREE bounds a size of an input by 2^53, which leaves room for this many bytes a row.
_SMALL_ROW = 512


@dataclass(frozen=True)
class BoundedSizes(Workaround):
    """Bound the tensors that cross converted control flow. Declines those that IREE can bound or align."""

    flag = "fixup-bounded-sizes"
    ops = ("torch.prim.If", "torch.prim.Loop")
    runs_once = True

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        args = set(unit.function.body.args)
        return _if(node, build, args) if node.op == "torch.prim.If" else _loop(LoopView(node), build, args)


def _source(value: Value) -> Value:
    while value.producer and value.producer.op == "torch.tensor_static_info_cast":
        value = value.producer.operand(0)
    return value


def _is_at_risk(value: Value, args: set[Value]) -> bool:
    value = _source(value)
    type, shape = value.type, value.tensor.shape
    if value in args or not isinstance(type, TensorType) or type.mutable or not (type.dtype and type.shape):
        return False
    row = byte_size(type.dtype, tuple(size for size in type.shape if isinstance(size, int)))
    dynamic = [dim for dim in shape or () if isinstance(dim, Expr)]
    is_an_input_size = len(dynamic) == 1 and dynamic[0].symbol and dynamic[0].symbol.origin
    return not type.is_static and row % _ALIGNMENT != 0 and not (is_an_input_size and row <= _SMALL_ROW)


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


def _pack(build: Builder, value: Value) -> list[Value]:
    sizes = [build.torch("aten.size.int", INT, value, axis) for axis in _open_axes(value)]
    flat = build.torch("aten.flatten.using_ints", _flat_type(value), value, 0, -1) if sizes else value
    return [build.torch("aten.slice.Tensor", _flat_type(value), flat, 0, 0, MAX_SIZE, 1), *sizes]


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


def _if(node: Node, build: Builder, args: set[Value]) -> list[Value] | None:
    local = {result for block in node.blocks for inner in block.nodes for result in inner.results}
    is_alone = sum(isinstance(result.type, TensorType) for result in node.results) == 1
    after: list[Node] = []
    results, values = [], list(node.results)
    yields = [list(block.outputs) for block in node.blocks]
    for index, incoming in enumerate(zip(*yields)):
        # The only tensor that a branch makes and yields has a buffer to itself.
        shares_a_buffer = [value for value in incoming if not is_alone or _source(value) not in local]
        if not any(_is_at_risk(value, args) for value in shares_a_buffer) or any(
            map(_is_bounded_buffer, incoming)
        ):
            continue
        parts, values[index] = _unpack(build.within(after), node.results[index])
        results += parts
        for block, value in zip(node.blocks, incoming):
            block.outputs += _pack(build.within(block.nodes), value)
    for result in results:
        node.add_result(result)
    build.nodes += [node, *after] if results else []
    return values if results else None


def _loop(loop: LoopView, build: Builder, args: set[Value]) -> list[Value] | None:
    entry: list[Node] = []
    after: list[Node] = []
    values, replaced = list(loop.carried_results), {}
    for index, (initial, arg, yielded) in enumerate(
        zip(loop.initial, loop.carried_args, loop.carried_yields)
    ):
        if (_is_at_risk(initial, args) or _is_at_risk(yielded, args)) and not _is_bounded_buffer(yielded):
            arriving, replaced[arg] = _unpack(build.within(entry), arg)
            results, values[index] = _unpack(build.within(after), values[index])
            following = _pack(build.within(loop.body.nodes), yielded)
            for part in zip(_pack(build, initial), arriving, following, results):
                loop.add_carried(*part)
    if not replaced:
        return None
    substitute(loop.body, replaced)
    loop.body.nodes[:0] = entry
    put_scalars_last(loop)
    build.nodes += [loop.node, *after]
    return values
