"""Narrows the signature by what the user states, so that an input which breaks it fails at run time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TO_ONNX
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.edits import substitute
from torch_mlir_fixup.ir.graph import Function, Node, Value
from torch_mlir_fixup.ir.types import SCALAR_KINDS, OptionalType, Size, TensorType, Type, parse_type
from torch_mlir_fixup.passes.framework.assumptions import is_none, parse_shape, parse_size, parse_value
from torch_mlir_fixup.passes.framework.unit import Unit

_SCALAR_DTYPES = {"int": "si64", "bool": "i1", "float": "f64"}


def run(unit: Unit) -> bool:
    function = unit.function
    if not function.public:
        return False
    _check_names(unit)
    types, values = _assumed(unit)
    function.frozen.update((arg.name, array) for arg, array in values.items())
    prelude: list[Node] = []
    build = Builder(prelude, None, function.opset)
    args, replaced = [], {}
    for arg in function.body.args:
        if arg in values:
            replaced[arg] = _as_written(build, _constant(build, values[arg], types[arg]), arg.type)
            continue
        if types[arg] == arg.type:
            args.append(arg)
        else:
            args.append(Value(types[arg], arg.name))
            args[-1].location, args[-1].attributes = arg.location, arg.attributes
            replaced[arg] = _as_written(build, args[-1], arg.type)
        if isinstance(arg.type, OptionalType):
            unit.note(
                f"optional input '{arg.name}' is taken as present; "
                f"--input-value {arg.name}=none takes it as absent, and --optional {arg.name} serves both"
            )
    if replaced:
        substitute(function.body, replaced)
        function.body.args, function.body.nodes = args, prelude + function.body.nodes
    return bool(replaced)


def _check_names(unit: Unit) -> None:
    options = unit.options
    if not (options.input_shapes or options.input_values or options.dims):
        return
    public = [function for function in unit.program.functions if function.public]
    # The first function checks for all, while every signature is still whole.
    if unit.function is not public[0]:
        return
    args = [arg for function in public for arg in function.body.args]
    inputs = [name for function in public for name in _by_name(function)]
    dims = [size for arg in args for size in _shape(arg.type) or () if isinstance(size, str)]
    for option, given, valid, shown in (
        ("input-shape", options.input_shapes, inputs, [arg.name for arg in args]),
        ("input-value", options.input_values, inputs, [arg.name for arg in args]),
        ("dim", options.dims, dims, dims),
    ):
        for name in given.keys() - set(valid):
            listing = ", ".join(f"'{name}'" for name in dict.fromkeys(shown)) or "none"
            kind = "symbolic dimension" if option == "dim" else "input"
            raise FixupError(f"--{option}: there is no {kind} '{name}'; the valid names are: {listing}")


def _assumed(unit: Unit) -> tuple[dict[Value, Type], dict[Value, Array | None]]:
    """The narrowed type of every argument, and the value of each that is frozen."""
    options, by_name = unit.options, _by_name(unit.function)
    types = {arg: _declared_type(arg) for arg in unit.function.body.args}
    sizes: dict[str, int] = {}
    for name, text in options.dims.items():
        if (size := parse_size(text, f"--dim {name}")) is not None:
            sizes[name] = size
    types = {arg: _with_sizes(type, sizes) for arg, type in types.items()}
    for name, shape in options.input_shapes.items():
        if arg := by_name.get(name):
            where = f"--input-shape {name}={shape}"
            types[arg] = _narrowed(types[arg], parse_shape(shape, where), sizes, where)
    values: dict[Value, Array | None] = {}
    for name, value in options.input_values.items():
        if arg := by_name.get(name):
            values[arg] = _frozen_value(arg, types[arg], value, sizes)
    return {arg: _with_sizes(type, sizes) for arg, type in types.items()}, values


def _by_name(function: Function) -> dict[str, Value]:
    args = function.body.args
    return {f"arg{index}": arg for index, arg in enumerate(args)} | {arg.name: arg for arg in args}


def _shape(type: Type) -> tuple[Size, ...] | None:
    return _shape(type.element) if isinstance(type, OptionalType) else getattr(type, "shape", None)


def _declared_type(arg: Value) -> Type:
    if arg.attributes and "torch.type_bound" in arg.attributes:
        return parse_type(str(ir.TypeAttr(arg.attributes["torch.type_bound"]).value))
    return arg.type.element if isinstance(arg.type, OptionalType) else arg.type


def _contradiction(where: str, type: Type) -> FixupError:
    shown = str(type)
    if isinstance(type, TensorType) and type.shape is not None:
        shown = f"{type.dtype}[{','.join('?' if size is None else str(size) for size in type.shape)}]"
    return FixupError(f"{where} contradicts the declared type {shown}")


def _narrowed(type: Type, shape: tuple[int | None, ...], sizes: dict[str, int], where: str) -> TensorType:
    """Fixing a named size of one input fixes it in `sizes`, for all inputs that do not fix it themselves."""
    if not isinstance(type, TensorType) or (type.shape is not None and len(type.shape) != len(shape)):
        raise _contradiction(where, type)
    for old, new in zip(type.shape or (), shape):
        if new is not None and isinstance(old, int) and old != new:
            raise _contradiction(where, type)
        if new is not None and isinstance(old, str):
            sizes.setdefault(old, new)
    narrowed = tuple(old if new is None else new for old, new in zip(type.shape or shape, shape))
    return replace(type, shape=narrowed)


def _with_sizes(type: Type, sizes: dict[str, int]) -> Type:
    if not isinstance(type, TensorType) or type.shape is None:
        return type
    shape = tuple(sizes.get(size, size) if isinstance(size, str) else size for size in type.shape)
    return replace(type, shape=shape)


def _frozen_value(arg: Value, type: Type, given: Any, sizes: dict[str, int]) -> Array | None:
    where = f"--input-value {arg.name}={given}"
    if is_none(given):
        if not isinstance(arg.type, OptionalType):
            raise FixupError(f"{_contradiction(where, type)}, which is not optional")
        return None
    type = _with_sizes(type, sizes)
    if type in SCALAR_KINDS:
        type = TensorType(_SCALAR_DTYPES[SCALAR_KINDS[type]], ())
    if not isinstance(type, TensorType) or type.dtype not in (*TO_NUMPY, "bf16"):
        raise FixupError(f"{where}: an input of type {type} cannot be frozen")
    array = parse_value(given, type.dtype, where)
    try:
        array = _laid_out(array, type)
    except ValueError:
        raise _contradiction(where, type) from None
    _narrowed(type, array.shape, sizes, where)
    return array


def _laid_out(array: Array, type: TensorType) -> Array:
    """A single number fills the input, and a flat list is laid out in its shape."""
    if type.shape is None or array.ndim > 1:
        return array
    open_size = 1 if array.size == 1 else -1
    shape = [size if isinstance(size, int) else open_size for size in type.shape]
    if array.ndim == 0:
        return np.full(shape, array.item(), array.dtype)
    is_flat_list = len(shape) > 1 or (array.size == 1 and len(shape) == 1)
    return array.reshape(shape) if is_flat_list else array


def _constant(build: Builder, array: Array | None, type: Type) -> Value | None:
    if array is None:
        return None
    if not isinstance(type, TensorType):
        return build.literal(array.item())
    assert type.dtype
    if not build.opset:
        constant = Constant.of_array(array)
        return build.torch("vtensor.literal", TensorType(constant.dtype, constant.shape), value=constant)
    value = build.array(array)
    return value if type.dtype in TO_NUMPY else build.onnx("Cast", value, to=TO_ONNX[type.dtype])


def _as_written(build: Builder, value: Value | None, type: Type) -> Value:
    """What the body's ops get in place of the old argument."""
    if build.opset and isinstance(type, OptionalType):
        result = build.onnx("Optional", value) if value else build.onnx("Optional", type=type.element)
        result.type = type
        return result
    value = value or build.literal(None)
    if isinstance(type, OptionalType) and isinstance(value.type, TensorType):
        value = build.cast(value, type.element)
    return value if build.opset and isinstance(type, TensorType) else build.cast(value, type)
