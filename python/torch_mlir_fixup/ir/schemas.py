"""What ONNX's schemas say of an operator's signature. `onnx` is imported on first use, as it is slow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from torch_mlir_fixup.facts.dtypes import FROM_ONNX


@dataclass(frozen=True)
class Signature:
    name: str
    operand_names: tuple[str, ...]
    # Operands of one group have one element type.
    groups: tuple[str, ...]
    dtypes: dict[str, frozenset[str]]
    optional: frozenset[int]
    least_operands: int
    most_operands: int
    least_results: int
    most_results: int
    # The kind of each attribute, such as "INTS".
    attributes: dict[str, str]
    required: frozenset[str]
    defaults: dict[str, Any]

    def group_of(self, index: int) -> str:
        return self.groups[min(index, len(self.groups) - 1)]

    def is_optional(self, index: int) -> bool:
        return index in self.optional

    def allows(self, group: str, dtype: str) -> bool:
        return not self.dtypes[group] or dtype in self.dtypes[group]

    def only_dtype(self, group: str) -> str | None:
        return next(iter(self.dtypes[group])) if len(self.dtypes[group]) == 1 else None


@cache
def known_operators() -> frozenset[str]:
    import onnx

    return frozenset(schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain)


def schema_of(name: str, opset: int) -> Any:
    import onnx

    try:
        return onnx.defs.get_schema(name, min(opset, onnx.defs.onnx_opset_version()))
    except onnx.defs.SchemaError:
        return None


@cache
def signature_of(name: str, opset: int) -> Signature | None:
    schema = schema_of(name, opset)
    if schema is None:
        return None
    inputs = schema.inputs
    allowed = {item.type_param_str: item.allowed_type_strs for item in schema.type_constraints}
    return Signature(
        name,
        tuple(item.name for item in inputs),
        tuple(item.type_str for item in inputs),
        {item.type_str: _dtypes(allowed.get(item.type_str, [item.type_str])) for item in inputs},
        frozenset(index for index, item in enumerate(inputs) if item.option.name == "Optional"),
        schema.min_input,
        schema.max_input,
        schema.min_output,
        schema.max_output,
        {key: attribute.type.name for key, attribute in schema.attributes.items()},
        frozenset(key for key, attribute in schema.attributes.items() if attribute.required),
        {
            key: _default(item.default_value)
            for key, item in schema.attributes.items()
            if item.default_value.name
        },
    )


def _dtypes(types: list[str]) -> frozenset[str]:
    names = _dtype_names()
    return frozenset(names[type] for type in types if type in names)


@cache
def _dtype_names() -> dict[str, str]:
    import onnx

    name_of = onnx.TensorProto.DataType.Name
    return {f"tensor({name_of(number).lower()})": dtype for number, dtype in FROM_ONNX.items()}


def _default(attribute: Any) -> Any:
    import onnx

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(plain, value))
        return value.decode() if isinstance(value, bytes) else value

    return plain(onnx.helper.get_attribute_value(attribute))
