"""One case of each kind of false fact that the campaign has found, with what onnxruntime gives."""

from contextlib import closing

import numpy as np
import pytest
from onnx import numpy_helper

from fuzz_ops.case import CONSTANT, UNRANKED, Case, model_and_feed
from fuzz_ops.known_gaps import is_known_gap
from fuzz_ops.properties import check_facts, check_onnx_output
from fuzz_ops.runtime import Runtime
from support.models import if_
from support.running import assert_repaired_equals_original, floats, parse


def ints(*items):
    return np.array(items, np.int64)


def reals(*items):
    return np.array(items, np.float32)


HEADS = [floats(2, 4, 6), floats(2, 5, 6), floats(2, 5, 6)]
BY_THREE = {"q_num_heads": 3, "kv_num_heads": 3}
POOL = {"kernel_shape": [2], "strides": [2], "ceil_mode": 3}
TWO_VALUES = {"value": numpy_helper.from_array(floats(3)), "value_int": 1}
# The case, and the shape of its first result.
FOUND = {
    "attention": (Case("Attention", 24, BY_THREE, HEADS, 1), (2, 4, 6)),
    "stretched query": (
        Case("Attention", 26, BY_THREE, [floats(2, 1, 6), *HEADS[1:], floats(4, 5)], 1),
        (2, 4, 6),
    ),
    "stretched data": (Case("PRelu", 16, {}, [floats(3, 1), floats(3, 4)], 1), (3, 4)),
    "keepdims of 2": (Case("ReduceSum", 11, {"keepdims": 2, "axes": [1]}, [floats(3, 2)], 1), (3,)),
    "noop of 2": (Case("ReduceMax", 18, {"noop_with_empty_axes": 2}, [floats(3, 2)], 1), (1, 1)),
    "ceil_mode of 3": (Case("MaxPool", 12, POOL, [floats(1, 1, 5)], 1), (1, 1, 2)),
    "two values": (Case("Constant", 13, TWO_VALUES, [], 1), (3,)),
    "fraction as index": (Case("OneHot", 11, {}, [reals(1, 0.6), reals(3), reals(1, 3)], 1), (2, 3)),
    "old mask": (Case("Dropout", 11, {}, [floats(3)], 2), (3,)),
    "old ratio": (Case("Dropout", 9, {"ratio": 1.0}, [floats(3)], 1), (3,)),
    "empty list": (
        Case("Col2Im", 18, {"dilations": []}, [floats(1, 2, 12), ints(3, 4), ints(1, 1)], 1),
        (1, 2, 3, 4),
    ),
    "scales as a column": (Case("Resize", 10, {}, [floats(2, 3), reals([1], [2])], 1), (2, 6)),
    "length of a DFT": (Case("DFT", 20, {}, [floats(1, 4, 1), ints(6)], 1), (1, 6, 2)),
    "fewer labels": (
        Case("NegativeLogLikelihoodLoss", 13, {"reduction": "none"}, [floats(3, 5), ints(1)], 1),
        (1,),
    ),
    "unknown reduction": (
        Case("ScatterND", 18, {"reduction": "mean"}, [reals(1, 2), ints([0]), reals(5)], 1),
        (2,),
    ),
    "order of a sum": (Case("ReduceSum", 13, {}, [reals([3e38, 1e10], [-3e38, 1])], 1), (1, 1)),
    "many positions": (Case("SequenceAt", 11, {}, [[floats(2), floats(3)], ints(1, 0)], 1), (3,)),
    "unbind": (Case("SplitToSequence", 11, {"keepdims": 0}, [floats(3, 2), np.array(1)], 1), (3, 2)),
}
FORMS = {"constant": CONSTANT, "static": (), "dynamic": (0, 1, 2)}


@pytest.fixture(scope="module")
def runtime():
    with closing(Runtime()) as runtime:
        yield runtime


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", FOUND)
def test_a_found_case(name, form, runtime):
    case, shape = FOUND[name]
    outputs = runtime.run(*model_and_feed(case, [UNRANKED] * len(case.operands)))
    assert np.shape(outputs[0]) == shape
    forms = [FORMS[form] if isinstance(operand, np.ndarray) else () for operand in case.operands]
    if is_known_gap(case, forms):
        forms[-1] = ()
    model, feed = model_and_feed(case, forms)
    check_facts(model, feed, outputs)
    # Declared shapes let onnxruntime reject some of these as it loads them.
    if case.opset < 17 and not isinstance(runtime.run(model, feed), str):
        check_onnx_output(model, feed, outputs, runtime, is_random=False)


def test_an_unbind_drops_the_axis():
    model = parse("""m (float[3,N] x, int64 i) => (float[N] y) <int64 one = {1}>
        {rows = SplitToSequence <keepdims = 0> (x, one) y = SequenceAt(rows, i)}""")
    # Declared ranks would make onnxruntime hold the model to the spec.
    model.graph.output[0].type.tensor_type.ClearField("shape")
    [[row]] = assert_repaired_equals_original(model, [{"x": floats(3, 2), "i": np.array(1)}])
    assert row.tolist() == floats(3, 2)[1].tolist()


def test_a_softmax_takes_any_axis_of_an_empty_tensor():
    either_rank = if_("r", "c", "r_a = Unsqueeze(x, one)", "r_b = Identity(x)")
    model = parse(f"""m (bool c, float[N,2] x) => (int64 y) <int64[1] one = {{1}}>
        {{{either_rank} p = Softmax <axis = 2> (r) y = Size(p)}}""")
    feeds = [{"c": np.array(c), "x": floats(rows, 2)} for c, rows in ((True, 3), (False, 0), (False, 3))]
    full, empty, failure = assert_repaired_equals_original(model, feeds)
    assert (full, empty, isinstance(failure, str)) == ([6], [0], True)
