"""Makes one ONNX node for a decomposition, and checks it against the operator's schema."""

from __future__ import annotations

import difflib
from functools import cache
from typing import Any

import numpy as np

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY, INTEGER_RANGES, TO_NUMPY, TO_ONNX
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.schemas import Signature, known_operators, signature_of
from torch_mlir_fixup.limits import MAX_FOLDED_ELEMENTS


class InvalidOp(Exception):
    """A decomposition asks for an op that does not exist, or gives it what it does not take."""


def make_op(
    build: Builder, name: str, operands: list[Any], attrs: dict[str, Any], outputs: int | None
) -> list[Value]:
    """Operands are values, numbers, arrays or None. What an opset has as an operand may be given by name."""
    signature = signature_of(name, build.opset)
    if signature is None:
        raise InvalidOp(_no_such_op(name, build.opset))
    attrs = {key: value for key, value in attrs.items() if value is not None}
    operands = _with_named_operands(signature, list(operands), attrs)
    if not signature.least_operands <= len(operands) <= signature.most_operands:
        raise InvalidOp(f"{name} cannot take {len(operands)} operands")
    for missing in sorted(signature.required - attrs.keys()):
        raise InvalidOp(f"{name} needs the attribute '{missing}'")
    values = _as_values(build, signature, operands)
    attrs = {key: _attribute(value, signature.attributes[key]) for key, value in attrs.items()}
    key = name, tuple(values), tuple(attrs.items()), outputs
    if key not in build.made or "seed" in signature.attributes:
        build.made[key] = [Value() for _ in range(outputs or signature.least_results)]
        build.infer(build.add(f"onnx.{name}", values, build.made[key], **attrs))
    return build.made[key]


def _no_such_op(name: str, opset: int) -> str:
    if name in known_operators():
        return f"{name} is no operator of opset {opset}"
    [nearest] = difflib.get_close_matches(name, known_operators(), n=1, cutoff=0)
    return f"there is no ONNX operator '{name}'; the nearest is '{nearest}'"


def _with_named_operands(signature: Signature, operands: list[Any], attrs: dict[str, Any]) -> list[Any]:
    for key in [key for key in attrs if key not in signature.attributes]:
        if key not in signature.operand_names:
            valid = ", ".join(signature.attributes) or "none"
            raise InvalidOp(f"{signature.name} has no attribute '{key}'; its attributes are: {valid}")
        index = signature.operand_names.index(key)
        operands += [None] * (index + 1 - len(operands))
        operands[index] = attrs.pop(key)
    while operands and operands[-1] is None:
        operands.pop()
    return operands


def _as_values(build: Builder, signature: Signature, operands: list[Any]) -> list[Value | None]:
    """A number takes the element type of an operand that the schema ties it to."""
    dtypes: dict[str, str] = {}
    for index, operand in enumerate(operands):
        dtype = _dtype_of(operand)
        if dtype is None:
            continue
        group = signature.group_of(index)
        if dtypes.setdefault(group, dtype) != dtype:
            raise InvalidOp(f"{signature.name} cannot mix {dtypes[group]} and {dtype}")
        if not signature.allows(group, dtype):
            raise InvalidOp(f"{signature.name} does not take {dtype} as operand {index}")
    values: list[Value | None] = []
    for index, operand in enumerate(operands):
        if operand is None and not signature.is_optional(index):
            raise InvalidOp(f"{signature.name} needs operand {index}, which is None")
        if not isinstance(operand, Value | None):
            group = signature.group_of(index)
            operand = make_constant(build, operand, dtypes.get(group) or signature.only_dtype(group))
        values.append(operand)
    return values


def _dtype_of(operand: Any) -> str | None:
    return operand.tensor.dtype if isinstance(operand, Value) else None


def make_constant(build: Builder, numbers: Any, dtype: str | None) -> Value:
    """Without a dtype, a NumPy array keeps its own, and Python's floats become f32."""
    array = np.asarray(numbers)
    if array.dtype.kind not in "biuf":
        raise InvalidOp(f"{numbers!r} is neither a tensor nor numbers")
    if dtype is None and isinstance(numbers, np.ndarray | np.generic):
        dtype = FROM_NUMPY[array.dtype.name]
    dtype = dtype or {"b": "i1", "f": "f32" if array.size else "si64"}.get(array.dtype.kind, "si64")
    if dtype not in TO_NUMPY:
        return build.onnx("Cast", build.array(array.astype(np.float32)), to=TO_ONNX[dtype])
    with np.errstate(all="ignore"):
        converted = array.astype(TO_NUMPY[dtype])
    if dtype in INTEGER_RANGES and not np.array_equal(converted, array):
        raise InvalidOp(f"{dtype} cannot hold {numbers!r}")
    if converted.size > MAX_FOLDED_ELEMENTS:
        return build.array(converted)
    key = dtype, converted.shape, converted.tobytes()
    if key not in build.made:
        build.made[key] = [build.array(converted)]
    return build.made[key][0]


@cache
def _python_type(kind: str) -> type | None:
    return {"INT": int, "FLOAT": float, "STRING": str}.get(kind.removesuffix("S"))


def _attribute(value: Any, kind: str) -> Any:
    if kind == "TENSOR":
        return value if isinstance(value, Constant) else Constant.of_array(np.asarray(value))
    convert = _python_type(kind)
    if convert is None:
        return value
    if kind.endswith("S"):
        return tuple(_attribute(item, kind.removesuffix("S")) for item in value)
    if convert is not float and convert(value) != value:
        raise InvalidOp(f"{value!r} is no attribute of type {kind}")
    return convert(value)
