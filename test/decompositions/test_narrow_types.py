"""float8, float4, int4 and int2, to the bit. ONNX's reference stands in where onnxruntime has no kernel."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from support.running import lower, parse, run_as_mlir, run_compiled, run_ort, to_mlir
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.facts.narrow_types import FLOAT_FORMATS, NARROW_RANGES, POWER_OF_TWO, numbers_by_code
from torch_mlir_fixup.passes import Report

FLOAT4 = "f4E2M1FN"
FLOAT8 = [dtype for dtype in FLOAT_FORMATS if dtype != FLOAT4]
LEAST_NORMAL = np.finfo(np.float32).tiny


def edges():
    """Each number of each format, each tie between two, and the neighbours of both."""
    points = [np.arange(-40, 40) / 2, [3e38, 1e6, 464, 248, 61440, 7]]
    for dtype in FLOAT_FORMATS:
        numbers = numbers_by_code(dtype)
        numbers = np.unique(numbers[np.isfinite(numbers)])
        points += [numbers, (numbers[1:] + numbers[:-1]) / 2]
    points = np.concatenate(points).astype(np.float32)
    points = np.concatenate([points, *(np.nextafter(points, np.float32(end)) for end in (-np.inf, np.inf))])
    # Without `saturate`, onnxruntime departs from the spec here: it gives 448 for NaN, and NaN for infinity.
    for low, high in ((480, 496), (61440, 65536)):
        points = points[(abs(points) < low) | (abs(points) >= high)]
    return np.append(points[abs(points) >= LEAST_NORMAL], [0, np.inf, -np.inf, np.nan]).astype(np.float32)


def model_of(chains, inputs="float[N] x", constants=""):
    """In each chain, `$` stands for its number. It ends in `y$`."""
    nodes = " ".join(chain.replace("$", str(index)) for index, chain in enumerate(chains))
    outputs = ", ".join(f"y{index}" for index in range(len(chains)))
    return parse(f"m ({inputs}) => ({outputs}) <{constants or 'float unused = {0}'}> {{ {nodes} }}", 25)


def assert_exact(model, feed, wanted=None, run=run_compiled):
    wanted = wanted or run_ort(model, [feed])[0]
    [results] = run(model, [feed], **({"iree_flags": []} if run is run_compiled else {}))
    assert not isinstance(wanted, str), wanted
    assert not isinstance(results, str), results
    for index, (got, want) in enumerate(zip(results, wanted, strict=True)):
        np.testing.assert_allclose(got, want, rtol=0, atol=LEAST_NORMAL, err_msg=f"y{index}", strict=True)


def cast(dtype, options=""):
    return f"q$ = Cast <to = {TO_ONNX[dtype]}{options}> (x) y$ = Cast <to = 1> (q$)"


def quantized(dtype, options=""):
    return (
        f"q$ = QuantizeLinear <output_dtype = {TO_ONNX[dtype]}{options}> (x, s) t$ = Transpose (q$) "
        "y$ = DequantizeLinear (t$, s)"
    )


@pytest.mark.parametrize("dtype", [*FLOAT_FORMATS, POWER_OF_TWO])
def test_codes_stand_for_the_right_numbers(dtype):
    numbers = numbers_by_code(dtype)
    codes = np.arange(len(numbers), dtype=np.uint8).view(onnx.helper.tensor_dtype_to_np_dtype(TO_ONNX[dtype]))
    np.testing.assert_array_equal(numbers, codes.astype(np.float32))


def test_casts_round_as_in_onnxruntime():
    chains = [cast(dtype, f", saturate = {saturate}") for dtype in FLOAT8 for saturate in (0, 1)]
    modes = [f', saturate = {s}, round_mode = "{mode}"' for s in (0, 1) for mode in ("up", "down", "nearest")]
    chains += [cast(POWER_OF_TWO, mode) for mode in modes] + list(map(cast, NARROW_RANGES))
    assert_exact(model_of(chains), {"x": edges()})


def test_quantising_rounds_as_in_onnxruntime():
    chains = [quantized(dtype, f", saturate = {saturate}") for dtype in FLOAT8 for saturate in (0, 1)]
    model = model_of(chains + list(map(quantized, NARROW_RANGES)), constants="float s = {0.5}")
    x = edges()[:-1]
    assert_exact(model, {"x": x[abs(x) >= 2 * LEAST_NORMAL] / 2}, run=run_as_mlir)


def test_float4_rounds_as_in_the_reference():
    model, feed = model_of([cast(FLOAT4), quantized(FLOAT4)], constants="float s = {2}"), {"x": edges()[:-1]}
    assert_exact(model, feed, ReferenceEvaluator(model).run(None, feed))


def with_constants(model, **arrays):
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()
    )
    return model


def random_codes(dtype, *shape):
    codes = np.random.default_rng(0).integers(0, 2 ** ml_dtypes.finfo(dtype).bits, shape, np.uint8)
    return codes.view(dtype)


def test_weights_are_read_whole_and_by_blocks():
    chains = [
        "y$ = DequantizeLinear <axis = 1> (bytes, x)",
        "y$ = DequantizeLinear <axis = 0, block_size = 4, output_dtype = 1> (nibbles, powers)",
        "y$ = Cast <to = 1> (fives)",
        "like$ = CastLike (x, fives) y$ = CastLike (like$, x)",
    ]
    model = with_constants(
        model_of(chains, "float[33] x"),
        bytes=random_codes(ml_dtypes.float8_e4m3fn, 21, 33),
        nibbles=random_codes(ml_dtypes.float4_e2m1fn, 11, 33),
        powers=(2.0 ** np.arange(-50, 49)).reshape(3, 33).astype(ml_dtypes.float8_e8m0fnu),
        fives=random_codes(ml_dtypes.float8_e5m2, 7),
    )
    feed = {"x": np.arange(1, 34, dtype=np.float32) / 7}
    assert_exact(model, feed, ReferenceEvaluator(model).run(None, feed))


def test_int4_with_zero_points_passes_through_an_if():
    chain = """q$ = QuantizeLinear (x, s, zeros)
        r$ = If (c) <then_branch = a () => (t) { t = Identity (q$) },
                     else_branch = b () => (e) { n = Neg (x) e = QuantizeLinear (n, s, zeros) }>
        y$ = DequantizeLinear (r$, s, zeros)"""
    model = model_of([chain], "float[N,3] x, bool c", "float[3] s = {0.1, 0.5, 2}")
    with_constants(model, zeros=np.array([-3, 0, 7], ml_dtypes.int4))
    feed = {"x": np.linspace(-5, 5, 60, dtype=np.float32).reshape(20, 3), "c": np.array(False)}
    assert_exact(model, feed, ReferenceEvaluator(model).run(None, feed))


def test_float8_stays_in_the_signature():
    text = "m (float8e5m2[4] x) => (float8e4m3fn[4] y) { y = Cast <to = 17> (x) }"
    repaired = to_mlir(parse(text, 21), report := Report())
    assert not report.unsupported
    assert "(%arg0: !torch.vtensor<[4],f8E5M2>) -> !torch.vtensor<[4],f8E4M3FN>" in lower(repaired)
    assert to_mlir(repaired) == repaired


def test_an_output_of_int4_is_named():
    to_mlir(parse("m (float[4] x) => (int4[4] y) { y = Cast <to = 22> (x) }", 21), report := Report())
    assert [entry.reason for entry in report.unsupported] == ["torch-mlir has no cast to si4"]


@pytest.mark.parametrize("dtype", ["si4", "f8E5M2", POWER_OF_TWO])
def test_a_second_run_changes_nothing(dtype):
    repaired = to_mlir(model_of([cast(dtype)]))
    assert to_mlir(repaired) == repaired
