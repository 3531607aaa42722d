"""Turns the ops that stand for kernels into calls, which torch-mlir passes through untouched."""

from __future__ import annotations

from collections.abc import Collection

from torch_mlir import ir

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import negation_behind_opaque_flag
from torch_mlir_fixup.devices.gpus import Gpu
from torch_mlir_fixup.ir.edits import remove_dead_code, rewrite
from torch_mlir_fixup.ir.graph import Node, Program, Value
from torch_mlir_fixup.ir.launches import KIND, as_launch
from torch_mlir_fixup.ir.types import BOOL, INT, OtherType, TensorType
from torch_mlir_fixup.kernels.kernel import Kernel, Launches, TensorForm

_GATHERS = ("onnx.Gather", "torch.aten.index_select")


def call_kernels(program: Program, unfused: Collection[str], gpu: Gpu | None) -> str:
    """Returns the MLIR of what is called. IREE fuses no op of a node that is named in `unfused`."""
    launches, context = Launches(), program.module.context
    context.allow_unregistered_dialects = True

    def call(node: Node, nodes: list[Node]) -> list[Value] | None:
        build = Builder(nodes, node, 0)
        if node.kind == KIND:
            return [_call(build, node, launches)]
        if negation := negation_behind_opaque_flag(node):
            return [build.negated(_opaque_on_the_host(build, negation, launches))]
        if gpu and gpu.has_shuffles and _selects_by_a_scalar(node):
            node.operands[1:] = [_unfused(build, node.operand(index), launches) for index in (1, 2)]
            return list(build.keep(node))
        # For a named GPU, IREE cannot unroll a matmul whose epilogue gathers.
        stays_unfused = node.name in unfused or (gpu and gpu.has_shuffles and node.op in _GATHERS)
        if stays_unfused and not node.blocks and any(map(_may_be_fused, node.results)):
            return [_unfused(build, value, launches) for value in build.keep(node)]
        return None

    with context:
        for function in program.functions:
            if rewrite(function.body, call):
                remove_dead_code(function.body)
                function.is_edited = True
    return launches.text()


def form_of(type: object) -> TensorForm:
    assert isinstance(type, TensorType)
    assert type.dtype
    assert type.shape is not None
    element = type.dtype.replace("si", "i").replace("ui", "i")
    return TensorForm(element, tuple(size if isinstance(size, int) else None for size in type.shape))


def _call(build: Builder, node: Node, launches: Launches) -> Value:
    launch, result = as_launch(node), node.results[0]
    assert isinstance(launch.kernel, Kernel)
    tensors, given = node.operands[: launch.operands], iter(node.operands[launch.operands :])
    arguments = [as_builtin(build, value) for value in filter(None, tensors)]
    for asked, known in zip(launch.sizes, form_of(result.type).sizes):
        size = next(given) if asked is None else None
        if size and known is None:
            arguments.append(_convert(build, "torch_c.to_i64", _as_integer(build, size), "i64"))
    integers = [_convert(build, "torch_c.to_i64", value, "i64") for value in filter(None, given)]
    forms = [form_of(value.type) for value in filter(None, tensors)]
    return _result_of(
        build,
        launches.function(launch.kernel, forms, [form_of(result.type)], len(integers)),
        arguments + integers,
        result,
    )


def _as_integer(build: Builder, size: Value) -> Value:
    if size.type == INT:
        return size
    source = size.producer
    if source and source.op == "torch.prim.NumToTensor.Scalar":
        return source.operand(0)
    return build.torch("aten.item", INT, size)


def _selects_by_a_scalar(node: Node) -> bool:
    if node.op not in ("onnx.Where", "torch.aten.where.self"):
        return False
    condition = node.operand(0).type
    return isinstance(condition, TensorType) and condition.shape == ()


def _may_be_fused(value: Value) -> bool:
    """A tensor whose contents the analysis knows may be one that torch-mlir must see."""
    type, source = value.type, value.producer
    is_constant = source is not None and not source.operands
    return (
        isinstance(type, TensorType)
        and bool(type.shape and type.dtype)
        and value.tensor.data is None
        and not is_constant
    )


def _unfused(build: Builder, value: Value, launches: Launches) -> Value:
    if not _may_be_fused(value):
        return value
    return _result_of(build, launches.barrier(form_of(value.type)), [as_builtin(build, value)], value)


def _opaque_on_the_host(build: Builder, flag: Value, launches: Launches) -> Value:
    """As a tensor, the flag would cost a kernel and a wait."""
    given, hidden = _convert(build, "torch_c.to_i1", flag, "i1"), Value(OtherType("i1"))
    build.add("util.call", [given], [hidden], callee=ir.FlatSymbolRefAttr.get(launches.opaque_flag()))
    return build.add("torch_c.from_i1", [hidden], [Value(BOOL)]).results[0]


def _result_of(build: Builder, function: str, arguments: list[Value], like: Value) -> Value:
    builtin = Value(OtherType(str(form_of(like.type))))
    build.add("util.call", arguments, [builtin], callee=ir.FlatSymbolRefAttr.get(function))
    result = Value(like.type, like.name, like.fact)
    return build.add("torch_c.from_builtin_tensor", [builtin], [result]).results[0]


def _convert(build: Builder, op: str, value: Value, type: str) -> Value:
    return build.add(op, [value], [Value(OtherType(type))]).results[0]


def as_builtin(build: Builder, value: Value) -> Value:
    return _convert(build, "torch_c.to_builtin_tensor", value, str(form_of(value.type)))
