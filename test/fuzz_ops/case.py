"""One op with the values of its operands, and the models that say more or less about those values."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from torch_mlir_fixup.ir.schemas import schema_of

# How a model gives an operand. A tuple in place of these lists the dynamic axes of an input.
CONSTANT, UNRANKED, FROM_SIZES = "constant", "unranked", "from sizes"


@dataclass
class Case:
    op: str
    opset: int
    attrs: dict
    # Arrays, lists of arrays for sequences, and None for those left out.
    operands: list
    results: int

    @property
    def schema(self):
        return schema_of(self.op, self.opset)

    @property
    def tensor_positions(self):
        return [index for index, operand in enumerate(self.operands) if isinstance(operand, np.ndarray)]

    def __str__(self):
        operands = ", ".join(map(brief, self.operands))
        attrs = {name: " ".join(str(value).split())[:60] for name, value in self.attrs.items()}
        return f"{self.op}-{self.opset} {attrs} ({operands})"


def brief(operand):
    if isinstance(operand, list):
        return f"[{', '.join(map(brief, operand))}]"
    if operand is None:
        return "-"
    contents = f"={operand.ravel().tolist()}" if 0 < operand.size <= 8 else ""
    return f"{operand.dtype}{list(operand.shape)}{contents}"


def random_forms(case, rng):
    constant_share = rng.choice([0, 0.5, 1, 1])
    dynamic_share = rng.choice([0, 0.5, 1])
    # The usual model has data in its first operand, and constants in the others.
    first_is_input = rng.random() < 0.6
    forms = []
    for index, operand in enumerate(case.operands):
        if not isinstance(operand, np.ndarray):
            forms.append(())
        elif _could_be_sizes(operand) and rng.random() < 0.2:
            forms.append(FROM_SIZES)
        elif rng.random() < constant_share and (index or not first_is_input):
            forms.append(CONSTANT)
        elif rng.random() < 0.05:
            forms.append(UNRANKED)
        else:
            forms.append(tuple(axis for axis in range(operand.ndim) if rng.random() < dynamic_share))
    return forms


def _could_be_sizes(array):
    is_short = array.dtype == np.int64 and array.ndim <= 1 and 0 < array.size <= 4
    return is_short and array.min() >= 0 and array.max() <= 16


def model_and_feed(case, forms):
    graph, feed, names = onnx.GraphProto(name="main"), {}, []
    for index, (operand, form) in enumerate(zip(case.operands, forms)):
        names.append("" if operand is None else f"x{index}")
        if operand is not None:
            _add_operand(graph, feed, names[-1], operand, form)
    results = [f"y{index}" for index in range(case.results)]
    node = helper.make_node(case.op, names, results)
    for name, value in case.attrs.items():
        kind = int(case.schema.attributes[name].type)
        node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
    graph.node.append(node)
    graph.output.extend(map(helper.make_empty_tensor_value_info, results))
    opsets = [helper.make_opsetid("", case.opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feed


def _add_operand(graph, feed, name, operand, form):
    if form == CONSTANT:
        graph.initializer.append(numpy_helper.from_array(operand, name))
    elif form == FROM_SIZES:
        sized = np.zeros(operand.ravel(), bool)
        _add_operand(graph, feed, f"{name}_sized", sized, tuple(range(sized.ndim)))
        graph.node.append(helper.make_node("Shape" if operand.ndim else "Size", [f"{name}_sized"], [name]))
    elif isinstance(operand, list):
        items = [f"{name}_{index}" for index in range(len(operand))]
        for item, array in zip(items, operand):
            _add_operand(graph, feed, item, array, form)
        graph.node.append(helper.make_node("SequenceConstruct" if items else "SequenceEmpty", items, [name]))
    else:
        shape = None
        if form != UNRANKED:
            shape = [None if axis in form else size for axis, size in enumerate(operand.shape)]
        dtype = helper.np_dtype_to_tensor_dtype(operand.dtype)
        graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
        feed[name] = operand
