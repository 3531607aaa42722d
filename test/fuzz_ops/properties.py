"""What must hold for a case on which onnxruntime gives a result."""

from pathlib import Path

import numpy as np
from onnx import helper

from fuzz.fact_checker import assert_fact
from support.running import to_onnx
from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.build.opsets import upgrade_opset
from torch_mlir_fixup.facts.dtypes import FROM_ONNX, TO_NUMPY
from torch_mlir_fixup.facts.values import Maybe, Sequence, Tensor
from torch_mlir_fixup.onnx_io.importer import import_program


def check_facts(model, feed, outputs):
    """Returns the facts of the outputs. Raises `FixupError` if the op is refused."""
    [function] = import_program(model, Path()).functions
    upgrade_opset(function)
    try:
        analyze(function)
    except Invalid as claim:
        raise AssertionError(f"it runs, but is said to fail: {claim}") from None
    known = {}
    for arg in function.body.args:
        assert_fact(arg.fact, feed[arg.name], known, arg.name)
    facts = [value.fact for value in function.body.outputs]
    for index, (fact, output) in enumerate(zip(facts, outputs)):
        if output is not None:
            _check_fact(fact.content if isinstance(fact, Maybe) else fact, output, known, f"result {index}")
    return facts


def _check_fact(fact, output, known, where):
    # onnxruntime hands over the types that NumPy lacks as bytes.
    if isinstance(fact, Tensor) and fact.dtype in TO_NUMPY:
        dtype = FROM_ONNX[helper.np_dtype_to_tensor_dtype(output.dtype)]
        assert fact.dtype == dtype, f"{where}: {dtype} is stated to be {fact.dtype}"
    if isinstance(fact, Tensor | Sequence):
        assert_fact(fact, output, known, where)


def check_onnx_output(model, feed, outputs, runtime, is_random):
    """The upgraded and folded model loads, and returns what the original does."""
    results = runtime.run(to_onnx(model), feed)
    assert not isinstance(results, str), f"the ONNX output fails: {results}"
    for got, want in zip(results, outputs, strict=True):
        if isinstance(want, np.ndarray):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), (
                f"the ONNX output gives {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
            )
            if is_random:
                continue
            if want.dtype.kind == "f":
                tolerance = 1e-2 if want.dtype == np.float16 else 1e-4
                np.testing.assert_allclose(got, want, tolerance, tolerance / 10, err_msg="the ONNX output")
            else:
                np.testing.assert_array_equal(got, want, err_msg="the ONNX output")
