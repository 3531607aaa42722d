"""Specimens of one op in one element type, from the node tests and their mutations."""

from dataclasses import replace

import numpy as np

from fuzz_ops.case import CONSTANT, model_and_feed
from fuzz_ops.mutations import mutated
from fuzz_ops.seeds import from_schema, node_tests
from fuzz_ops.undefined import has_undefined_contents
from fuzz_ops.values import dtypes_of, parameter_at
from fuzz_ops.versions import at_opset, opsets_by_version
from fuzz_values.feeds import other_operands
from fuzz_values.specimen import Specimen
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, TO_NUMPY
from torch_mlir_fixup.ir.schemas import schema_of

# One module has one opset, so few of them make for full modules.
OPSETS = (17, 22, 25)
_TRIES = 12
_FEEDS = 24
_MAX_ELEMENTS = 10_000


def opsets_of(op):
    """An op that none of them has gets the first opset that does."""
    known = [opset for group in opsets_by_version(op) for opset in group]
    return [opset for opset in OPSETS if opset in known] or known[:1]


def _data_position(op):
    return 1 if op == "Where" else 2 if op == "OneHot" else 0


def element_types(op):
    """Those of its data. A random op has none, since its values cannot be compared."""
    schemas = [schema_of(op, opset) for opset in opsets_of(op)]
    if not schemas or not schemas[-1].inputs or ("seed" in schemas[-1].attributes and op != "Dropout"):
        return []
    return dtypes_of(schemas[-1].inputs[_data_position(op)])


def specimen_of(op, dtype, runtime, rng):
    """None if no case is found that onnxruntime runs."""
    for attempt in range(_TRIES):
        case = _case(op, dtype, rng, mutates=attempt < _TRIES // 2 and rng.random() < 0.5)
        if not _is_usable(case):
            continue
        forms = _forms(case, rng)
        model, feed = model_and_feed(case, forms)
        model.ir_version = 11
        specimen = Specimen(op, model)
        specimen.add_run(runtime, feed, case)
        if not specimen.runs:
            continue
        for _ in range(_FEEDS):
            other = replace(case, operands=other_operands(case, forms, rng))
            if not has_undefined_contents(other):
                specimen.add_run(runtime, model_and_feed(other, forms)[1], other)
        return specimen
    return None


def _case(op, dtype, rng, mutates):
    opset, tests = rng.choice(opsets_of(op)), node_tests().get(op)
    case = at_opset(rng.choice(tests), opset) if tests else from_schema(op, opset, rng)
    case.attrs = {name: value for name, value in case.attrs.items() if value is not None}
    case = mutated(case, rng) if mutates else case
    inputs = case.schema.inputs
    for index in case.tensor_positions:
        is_data = parameter_at(inputs, index).type_str == inputs[_data_position(op)].type_str
        if is_data and case.operands[index].dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                case.operands[index] = case.operands[index].astype(dtype)
    return case


def _is_usable(case):
    given = [operand for operand in case.operands if operand is not None]
    if not given or not all(isinstance(x, np.ndarray) and x.dtype.kind in "biuf" for x in given):
        return False
    if case.op == "Optional" or (case.op == "Dropout" and len(given) > 2):
        return False
    if case.attrs.get("largest", 1) not in (0, 1):
        return False
    if case.op == "Cast" and FROM_ONNX[case.attrs["to"]] not in TO_NUMPY:
        return False
    return 0 < given[0].size <= _MAX_ELEMENTS and not has_undefined_contents(case)


def _forms(case, rng):
    """The first operand is an input. Mostly, every size of it is dynamic."""
    dynamic_share, constant_share = rng.choice([1, 1, 1, 0.5, 0]), rng.choice([0, 0.5, 1])
    forms = []
    for index, operand in enumerate(case.operands):
        if operand is None:
            forms.append(())
        elif index and rng.random() < constant_share:
            forms.append(CONSTANT)
        else:
            forms.append(tuple(axis for axis in _open_axes(case, index) if rng.random() < dynamic_share))
    return forms


def _open_axes(case, index):
    """Exporters fix the sizes of a kernel, and the length of a list of sizes or axes."""
    operand, name = case.operands[index], parameter_at(case.schema.inputs, index).name
    is_list = name in (
        "shape",
        "axes",
        "starts",
        "ends",
        "steps",
        "pads",
        "repeats",
        "split",
        "scales",
        "sizes",
    )
    is_list |= case.op == "ConstantOfShape" or name.endswith("_shape") or name in ("roi", "K", "values")
    if is_list or name in ("W", "w", "R"):
        return []
    return range(operand.ndim - (case.op in ("GatherND", "ScatterND") and name == "indices"))
