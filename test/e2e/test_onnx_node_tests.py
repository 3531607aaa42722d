"""The ONNX project's own node tests that hold control flow, and some that onnxruntime cannot judge."""

import fnmatch

import numpy as np
import onnx
import pytest

from support.node_tests import node_tests
from support.running import assert_same, run_compiled
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.onnx_io.loading import nested_nodes

# The tests that stop, each with a word of the error that names its op.
STOPS = {
    "test_logcumsumexp_[!e]*": "x Log1p",
    "test_selu_*": "x Expm1",
}


def arrays(items):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in items
    ]


def outcome(case):
    try:
        results = run_compiled(case.model, [arrays(inputs) for inputs, _ in case.data_sets])
    except Refusal as error:
        return str(error)
    for got, (_, want) in zip(results, case.data_sets):
        if isinstance(got, str):
            return got
        assert_same(got, arrays(want))
    return "pass"


@pytest.mark.long
def test_each_passes_or_stops_on_another_op():
    cases = [
        case
        for case in node_tests()
        if any(node.op_type in ("If", "Loop", "Scan") for node in nested_nodes(case.model.graph.node))
        # These are about bits, and take most of the time.
        and "pack_" not in case.name
        and all(v.type.HasField("tensor_type") for v in [*case.model.graph.input, *case.model.graph.output])
    ]
    outcomes = {case.name: outcome(case) for case in cases}
    for name, result in outcomes.items():
        stop = next((word for pattern, word in STOPS.items() if fnmatch.fnmatch(name, pattern)), "pass")
        assert result == "pass" or (stop != "pass" and stop in result), f"{name}: {result}"
    passed = list(outcomes.values()).count("pass")
    print(f"{passed} of {len(cases)} pass")
    assert passed >= 20


@pytest.mark.parametrize(
    "name", ["test_mvn_epsilon", "test_mvn_zero_variance", "test_gemm_linear_rank3_bias"]
)
def test_a_form_that_is_newer_than_onnxruntime(name):
    [case] = [case for case in node_tests() if case.name == name]
    [(inputs, wanted)] = case.data_sets
    [results] = run_compiled(case.model, [arrays(inputs)])
    assert_same(results, arrays(wanted))
