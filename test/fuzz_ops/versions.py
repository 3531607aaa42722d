"""Moves a case to another opset, where an operand may be an attribute."""

from functools import cache

import numpy as np
import onnx

from fuzz_ops.case import Case
from torch_mlir_fixup.build.opsets import OLDEST_OPSET
from torch_mlir_fixup.ir.schemas import schema_of

_ATTRIBUTE_OF_OPERAND = {"K": "k", "constant_value": "value"}


@cache
def opsets_by_version(op):
    """For each version of the op, the opsets that hold it."""
    groups = {}
    for opset in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1):
        if (schema := schema_of(op, opset)) and not schema.deprecated:
            groups.setdefault(schema.since_version, []).append(opset)
    return list(groups.values())


def at_opset(case, opset):
    old, new = case.schema, schema_of(case.op, opset)
    attrs = {name: value for name, value in case.attrs.items() if name in new.attributes}
    old_names, new_names = ([parameter.name for parameter in schema.inputs] for schema in (old, new))
    operands = list(case.operands)
    if len(old_names) != len(new_names):
        by_name = dict(zip(old_names, case.operands))
        operands = case.operands[:1] + [by_name.get(name) for name in new_names[1:]]
        for name, operand in by_name.items():
            attribute = new.attributes.get(_ATTRIBUTE_OF_OPERAND.get(name, name))
            if attribute and operand is not None and operand.size:
                attrs[attribute.name] = _as_attribute(operand, attribute.type.name)
    while operands and operands[-1] is None:
        operands.pop()
    for index, parameter in enumerate(new.inputs[: len(operands)]):
        # Resize once took an empty tensor where it now takes none.
        if operands[index] is None and parameter.option.name == "Single":
            operands[index] = np.zeros(0, np.float32)
    return Case(case.op, opset, attrs, operands, min(case.results, new.max_output))


def _as_attribute(operand, kind):
    items = list(map(int if kind.startswith("INT") else float, operand.ravel()))
    return items if kind.endswith("S") else items[0]
