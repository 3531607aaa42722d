"""The rule for every other ONNX op: ONNX's own inference for one node, and its reference evaluator."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from torch_mlir_fixup.analysis.rules.call import Call
from torch_mlir_fixup.analysis.rules.fuzzed import FUZZED
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, TO_NUMPY, TO_ONNX
from torch_mlir_fixup.facts.values import UNKNOWN, Fact, Tensor, constant
from torch_mlir_fixup.limits import MAX_FOLDED_ELEMENTS

# Deterministic ops on which `onnx.reference` and onnxruntime agree.
_EVALUATED_OPS = """ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CumSum EyeLike
    GatherElements GatherND IsInf IsNaN MatMul NonZero OneHot ReduceL1 ReduceL2 ReduceMax
    ReduceMin ReduceSum ReduceSumSquare ScatterElements ScatterND Trilu Clip"""
_ARITHMETIC = {"BitShift", "CumSum", "MatMul", "ReduceL1", "ReduceL2", "ReduceSum", "ReduceSumSquare"}
_EVALUATED = {f"onnx.{op}" for op in _EVALUATED_OPS.split()}
_SCATTER_REDUCTIONS = ("none", "add", "mul", "max", "min")
# Sums and products of integers up to this size cannot overflow in a small tensor.
_SMALL_INTEGER = 2**7
# A larger float swallows its neighbours in a sum, so that their order shows.
_SMALL_FLOAT = 2**24

# dtype, sizes with symbols numbered by first use, contents
_Operand = tuple[str, tuple[int | str, ...] | None, bytes | None]
_Result = tuple[str | None, tuple[int | str | None, ...] | None] | None


def infer_with_schema(call: Call) -> list[Fact] | None:
    node = call.node
    if node.domain or node.blocks:
        return None
    names: dict[Dim, str] = {}
    operands: list[_Operand | None] = []
    for fact in call.facts:
        if fact is None:
            operands.append(None)
        elif isinstance(fact, Tensor) and fact.dtype in TO_ONNX:
            sizes = (
                d if isinstance(d, int) else names.setdefault(d, f"s{len(names)}") for d in fact.shape or ()
            )
            shape = None if fact.shape is None else tuple(sizes)
            operands.append((fact.dtype, shape, None if fact.constant is None else fact.constant.tobytes()))
        else:
            return None
    # onnxruntime reads an empty list as an attribute that is left out.
    attrs = tuple((name, value) for name, value in node.attrs.items() if name[0] != "." and value != ())
    results = _infer(node.op[5:], call.opset, attrs, tuple(operands), len(node.results))
    call.is_estimate = node.op[5:] not in FUZZED
    by_name: dict[str | None, Dim] = {name: dim for dim, name in names.items()}
    facts: list[Fact] = []
    for result in results:
        dtype, written = result or (None, None)
        found = tuple(s if isinstance(s, int) else by_name.get(s) or dims.unknown() for s in written or ())
        tensor = Tensor(dtype, None if written is None else found)
        facts.append(tensor if result else UNKNOWN)
    return with_evaluated_contents(call, facts)


def _node_proto(op: str, attrs: tuple[tuple[str, Any], ...], given: list[bool], results: int) -> Any:
    from torch_mlir_fixup.ir.onnx_protos import make_node

    inputs = [f"x{index}" if present else "" for index, present in enumerate(given)]
    return make_node(op, inputs, [f"y{index}" for index in range(results)], dict(attrs))


@lru_cache(maxsize=4096)
def _infer(
    op: str, opset: int, attrs: tuple[tuple[str, Any], ...], operands: tuple[_Operand | None, ...], count: int
) -> tuple[_Result, ...]:
    """An error of ONNX's inference tells nothing: onnxruntime runs more than the spec allows."""
    import onnx

    types, contents = {}, {}
    for index, operand in enumerate(operands):
        if operand:
            dtype, shape, raw = operand
            types[f"x{index}"] = onnx.helper.make_tensor_type_proto(TO_ONNX[dtype], shape)
            if raw is not None:
                sizes = map(int, shape or ())
                contents[f"x{index}"] = onnx.TensorProto(data_type=TO_ONNX[dtype], dims=sizes, raw_data=raw)
    try:
        schema = onnx.defs.get_schema(op, min(opset, onnx.defs.onnx_opset_version()))
        node = _node_proto(op, attrs, [operand is not None for operand in operands], count)
        imports = [onnx.helper.make_opsetid("", opset)]
        inferred = onnx.shape_inference.infer_node_outputs(
            schema, node, types, contents, opset_imports=imports
        )
    except (
        onnx.shape_inference.InferenceError,
        onnx.defs.SchemaError,
        onnx.checker.ValidationError,
        ValueError,
        TypeError,
        RuntimeError,
    ):
        return (None,) * count
    return tuple(_result(inferred.get(name)) for name in node.output)


def _result(proto: Any) -> _Result:
    if proto is None or not proto.HasField("tensor_type"):
        return None
    tensor = proto.tensor_type
    sizes = tuple(
        d.dim_value if d.HasField("dim_value") and 0 <= d.dim_value < dims.MAX_SIZE else d.dim_param
        for d in tensor.shape.dim
    )
    return FROM_ONNX.get(tensor.elem_type), sizes if tensor.HasField("shape") else None


def with_evaluated_contents(call: Call, facts: list[Fact]) -> list[Fact]:
    """Add the contents to the single result of a small node whose operands are all constant."""
    result = facts[0] if len(facts) == 1 else None
    if (
        call.node.op not in _EVALUATED
        or call.node.attrs.get("reduction", "none") not in _SCATTER_REDUCTIONS
        or not isinstance(result, Tensor)
        or result.dtype not in TO_NUMPY
        or not all(fact is None or _is_tame(fact, call.node.op[5:]) for fact in call.facts)
        or math.prod(result.static_shape or ()) > MAX_FOLDED_ELEMENTS
        or (result.static_shape is None and call.node.op != "onnx.NonZero")
    ):
        return facts
    from onnx.reference import ReferenceEvaluator

    attrs = tuple(item for item in call.node.attrs.items() if item[0][0] != ".")
    node = _node_proto(call.node.op[5:], attrs, [fact is not None for fact in call.facts], 1)
    feed = {f"x{index}": fact.data for index, fact in enumerate(call.facts) if isinstance(fact, Tensor)}
    try:
        with np.errstate(all="ignore"):
            [data] = ReferenceEvaluator(node, opsets={"": call.opset}).run(None, feed)
    except Exception:  # The evaluator raises whatever NumPy does; the contents then stay unknown.
        return facts
    data = np.asarray(data, TO_NUMPY[result.dtype])
    agrees = data.ndim == result.rank and result.static_shape in (None, data.shape)
    is_usable = agrees and data.size <= MAX_FOLDED_ELEMENTS and np.isfinite(data).all()
    return [constant(result.dtype, data)] if is_usable else facts


def _is_tame(fact: Fact, op: str) -> bool:
    """Runtimes differ on NaN, on infinities, on overflow, and on the precision of sums in 16 bits."""
    data = fact.constant if isinstance(fact, Tensor) else None
    if data is None or not np.isfinite(data).all():
        return False
    if op == "OneHot":
        # The reference evaluator does not cut a fraction off an index.
        return bool((data == np.round(data)).all())
    if op not in _ARITHMETIC:
        return True
    limit = _SMALL_FLOAT if data.dtype.kind == "f" else _SMALL_INTEGER
    return data.itemsize >= 4 and bool((abs(data.astype(float)) <= limit).all())
