"""Elementary functions are within a few units of the last place, from the smallest floats to the largest."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from support.running import parse, run_as_mlir, run_compiled
from torch_mlir_fixup.backends.iree.flags import processor_of

TYPES = {"float": np.float32, "double": np.float64}
UNARY = {
    "float": {"Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Sinh": np.sinh, "Asinh": np.arcsinh},
    "double": {"Sin": np.sin, "Cos": np.cos, "Exp": np.exp, "Log": np.log, "Tanh": np.tanh},
}


def numbers(dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    exponents = [rng.uniform(limits.minexp + 1, limits.maxexp - 1, 2000), rng.uniform(-10, 10, 2000)]
    sizes = np.concatenate([np.exp2(np.concatenate(exponents)), np.arange(40) / 2, [np.inf, np.nan]])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def assert_within(units, got, wanted, name):
    limits = np.finfo(got.dtype)
    np.testing.assert_allclose(got, wanted.astype(got.dtype), units * limits.eps, limits.tiny, err_msg=name)


@pytest.mark.parametrize("type", TYPES)
@np.errstate(all="ignore")
def test_functions_of_one_operand(type):
    functions, x = UNARY[type], numbers(TYPES[type])
    nodes = " ".join(f"{name}_x = {name}(x)" for name in functions)
    model = parse(f"main ({type}[N] x) => ({', '.join(f'{name}_x' for name in functions)}) {{{nodes}}}")
    [results] = run_as_mlir(model, [[x]])
    for got, (name, function) in zip(results, functions.items(), strict=True):
        assert_within(16, got, function(x.astype(np.float64)), name)


@np.errstate(all="ignore")
def test_float64_activations_that_onnxruntime_lacks():
    x = np.linspace(-30, 30, 241)
    softplus, below = np.logaddexp(0, x), np.expm1(x)
    # ONNX defines Gelu with constants of float32.
    square, cubic = np.float32([2 / np.pi, 0.044715]).tolist()
    wanted = {
        "Softplus": softplus,
        "Mish": x * np.tanh(softplus),
        "Elu": np.where(x > 0, x, below),
        "Selu <alpha = 2.0, gamma = 0.5>": np.where(x > 0, x / 2, below),
        'Gelu <approximate = "tanh">': x * (1 + np.tanh(np.sqrt(square) * (x + cubic * x**3))) / 2,
    }
    names = [f"y{index}" for index in range(len(wanted))]
    nodes = " ".join(f"{name} = {op} (x)" for name, op in zip(names, wanted))
    [results] = run_as_mlir(parse(f"main (double[N] x) => ({', '.join(names)}) {{{nodes}}}", 20), [[x]])
    for got, (op, want) in zip(results, wanted.items(), strict=True):
        np.testing.assert_allclose(got, want, 1e-12, 1e-14, err_msg=op)


def test_float64_powers_remainders_and_rounding():
    model = parse("""main (double[N] x, double[N] z) => (a, b, c, d, e)
        {a = Pow(x, z) b = Mod <fmod = 1> (x, z) c = Floor(x) d = Ceil(x) e = Round(x)}""")
    x = numbers(np.float64)
    z = np.random.default_rng(1).permutation(x)
    [(powers, *exact)] = run_compiled(model, [[x, z]])
    assert_within(32, powers, x**z, "Pow")
    for got, wanted in zip(exact, (np.fmod(x, z), np.floor(x), np.ceil(x), np.rint(x)), strict=True):
        assert_within(0, got, wanted, "exact")


def test_whole_powers_are_exact():
    """A Floor or a Cast behind a Pow would show the smallest error."""
    model = parse("main (float[N] x, float[N] z) => (y) {y = Pow(x, z)}")
    x, z = np.float32([2, 2, 2, 3, 10, -5, 0.5]), np.float32([3, 127, -20, 15, 7, 9, 4])
    [[y]] = run_compiled(model, [[x, z]])
    np.testing.assert_array_equal(y, x.astype(np.float64) ** z)


@pytest.mark.parametrize(
    ("cpu", "extreme", "dtype"),
    [
        ("x86-64-v3", -64, np.int8),
        ("x86-64-v3", 64, np.uint8),
        ("x86-64-v3", 65, np.uint8),
        ("alderlake", -128, np.uint8),
        ("x86-64-v4", -64, np.uint8),
        ("host", -128, np.int8),
        ("host", 127, np.uint8),
    ],
)
def test_products_of_bytes_never_saturate(cpu, extreme, dtype):
    """onnxruntime's do, so NumPy is the reference."""
    flags, type = [f"--iree-llvmcpu-target-cpu={cpu}"], dtype.__name__
    if obstacle := processor_of(flags).why_not_here():
        pytest.skip(obstacle)
    model = parse(f"""m ({type}[N,7] x, {type} z, {type}[N,6,T] signal) => (y, c, shifted) {{
        y = MatMulInteger(x, w, z) c = ConvInteger <pads = [1, 1], group = 2> (signal, taps)
        shifted = ConvInteger <pads = [1, 2], group = 2> (signal, taps, z)}}""")
    w, taps = np.full((7, 33), extreme, np.int8), np.full((34, 3, 2), extreme, np.int8)
    w[3], taps[:, 1, 0] = np.arange(33) - 9, np.arange(34) - 9
    model.graph.initializer.extend([numpy_helper.from_array(w, "w"), numpy_helper.from_array(taps, "taps")])
    x, signal = (np.full(shape, np.iinfo(dtype).max, dtype) for shape in [(13, 7), (13, 6, 5)])
    x[:, 3], signal[:, 1] = np.arange(13), np.arange(5)
    feed = {"x": x, "z": np.array(100, dtype), "signal": signal}
    [(y, *convs)] = run_compiled(model, [feed], iree_flags=flags)
    np.testing.assert_array_equal(y, (x.astype(int) - 100) @ w)
    for got, want in zip(convs, ReferenceEvaluator(model).run(["c", "shifted"], feed), strict=True):
        np.testing.assert_array_equal(got, want)
