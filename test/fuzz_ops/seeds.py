"""The cases that mutation starts from: ONNX's node tests, and guesses from an op's schema."""

from collections import defaultdict
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fuzz_ops.case import Case
from fuzz_ops.values import attribute_value, dtypes_of, parameter_at, random_array
from support.node_tests import node_tests as all_node_tests
from torch_mlir_fixup.ir.schemas import known_operators, schema_of

_MAX_ELEMENTS = 20_000


@cache
def all_ops():
    """Ops with subgraphs are left to the fuzzer of control flow."""
    schemas = [schema_of(op, onnx.defs.onnx_opset_version()) for op in sorted(known_operators())]
    return [s.name for s in schemas if all(a.type.name != "GRAPH" for a in s.attributes.values())]


@cache
def node_tests():
    by_op = defaultdict(list)
    for test in all_node_tests():
        if len(test.model.graph.node) == 1 and (case := _from_test(test)):
            by_op[case.op].append(case)
    return by_op


def _from_test(test):
    [node] = test.model.graph.node
    if node.domain or node.op_type not in all_ops():
        return None
    given = dict(zip((info.name for info in test.model.graph.input), test.data_sets[0][0]))
    operands = [_as_operand(given.get(name)) for name in node.input]
    for operand in operands:
        if isinstance(operand, np.ndarray) and (operand.size > _MAX_ELEMENTS or operand.dtype.isbuiltin != 1):
            return None
    attrs = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return Case(node.op_type, test.model.opset_import[0].version, attrs, operands, len(node.output))


def _as_operand(value):
    if isinstance(value, list):
        return list(map(_as_operand, value))
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


@cache
def known_attribute_values():
    """What the node tests give to attributes of each name and kind, in any op."""
    found = defaultdict(list)
    for cases in node_tests().values():
        for case in cases:
            for name, value in case.attrs.items():
                values = found[name, case.schema.attributes[name].type.name]
                if value not in values:
                    values.append(value)
    return found


def from_schema(op, opset, rng):
    schema = schema_of(op, opset)
    shape = [rng.randint(1, 5) for _ in range(rng.choice([1, 2, 2, 3, 4, 4]))]
    most = min(schema.max_input, len(schema.inputs) + 2)
    count = rng.choice([schema.min_input, rng.randint(schema.min_input, most)])
    dtypes, operands = {}, []
    for index in range(count):
        parameter = parameter_at(schema.inputs, index)
        allowed = dtypes_of(parameter)
        usual = [dtype for dtype in allowed if dtype in (np.float32, np.int64)]
        dtype = dtypes.setdefault(parameter.type_str, (usual or allowed or [np.float32])[0])
        if all(type.startswith("seq") for type in parameter.types):
            operands.append([random_array(dtype, shape, rng) for _ in range(rng.randint(1, 3))])
        else:
            others = [shape, shape, [], [len(shape)], shape[1:2], [1]]
            operands.append(random_array(dtype, rng.choice(others) if index else shape, rng))
    case = Case(op, opset, {}, operands, schema.min_output)
    for name, attribute in sorted(schema.attributes.items()):
        if attribute.required:
            case.attrs[name] = attribute_value(case, name, known_attribute_values(), rng)
    return case
