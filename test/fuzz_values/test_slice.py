"""A seeded slice of the campaign, and proof that it notices wrong values and missing failures."""

from contextlib import closing

import pytest

from fuzz_values.fuzzer import Fuzzer

OF_FLOATS = """Asinh AveragePool Clip Concat Conv ConvTranspose Expand Gather Gemm LayerNormalization MatMul
    Max Mod Pad Pow ReduceMean ReduceSum Reshape ScatterElements Sin Slice Softmax Split Tile Where"""
OF_OTHER_TYPES = {
    "float16": "Add ReduceL2",
    "float64": "Exp Round",
    "int64": "Div Mod Pow",
    "uint8": "Div Max",
}


def test_values_and_failures_equal_onnxruntimes():
    with closing(Fuzzer(seed=0)) as fuzzer:
        for dtype, ops in {"float32": OF_FLOATS, **OF_OTHER_TYPES}.items():
            for op in ops.split():
                fuzzer.add_op(op, [dtype])
                assert (op, dtype) in fuzzer.reached
        fuzzer.add_size_expressions(16)
        fuzzer.finish()
    assert fuzzer.faults + fuzzer.stops == []
    assert fuzzer.tally["runs that must fail"] > 50


def test_chains_of_ops_that_fuse_equal_onnxruntime():
    with closing(Fuzzer(seed=0)) as fuzzer:
        fuzzer.add_chains(16)
        fuzzer.finish()
    assert fuzzer.faults + fuzzer.stops == []
    assert fuzzer.tally["runs that must fail"] and fuzzer.tally["runs with a result"] > 80


@pytest.mark.parametrize(
    ("op", "without", "message"),
    [("Sin", "trigonometry", "result 0 holds"), ("Split", "size-checks", "gives a result")],
)
def test_a_planted_fault_is_caught(op, without, message):
    with closing(Fuzzer(seed=0, skip=[without])) as fuzzer:
        fuzzer.add_op(op, ["float32"])
        fuzzer.finish()
    assert any(message in fault for fault in fuzzer.faults)
