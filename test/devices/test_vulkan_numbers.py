"""A GPU that lacks a type of number gives the same bits as onnxruntime."""

import itertools

import numpy as np
import pytest

from devices.machines import VULKAN, WITH_ADRENOS_NUMBERS, assert_right_on, run_on
from support.running import parse
from torch_mlir_fixup.checking.running.runners import with_sign_of

on_each_gpu = pytest.mark.parametrize("gpu", [VULKAN, WITH_ADRENOS_NUMBERS], ids=["default", "adreno"])


def identical(got, want):
    assert not isinstance(got, str), got
    for index, (a, b) in enumerate(zip(got, want, strict=True)):
        np.testing.assert_array_equal(with_sign_of(b, a), b, f"output {index}", strict=True)


def model_of(inputs, results, opset=18):
    """`results` has the type and the expression of each output."""
    outputs = ", ".join(f"{type} y{index}" for index, (type, _) in enumerate(results))
    nodes = "\n".join(f"y{index} = {expression}" for index, (_, expression) in enumerate(results))
    return parse(f"main ({inputs}) => ({outputs}) {{{nodes}}}", opset)


def edges(dtype):
    """The ends of the type, the neighbours of a word's, and numbers of every length."""
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    near = [sign * 2**power + step for sign in (1, -1) for power in (0, 24, 31, 32) for step in (-1, 0, 1)]
    drawn = rng.integers(limits.min, limits.max, 12, dtype) >> np.linspace(0, limits.bits - 2, 12).astype(
        dtype
    )
    numbers = {limits.min, limits.max, *near, *drawn.tolist()}
    return np.array(sorted(number for number in numbers if limits.min <= number <= limits.max), dtype)


def pairs(dtype):
    """Without those that cannot be divided."""
    both = itertools.product(edges(dtype), repeat=2)
    a, b = np.array([(a, b) for a, b in both if b and (a != np.iinfo(dtype).min or b != -1)], dtype).T
    return a.copy(), b.copy()


@pytest.mark.parametrize("dtype", ["int64", "uint64", "int32", "int16", "int8", "uint8"])
def test_arithmetic_of_integers(dtype):
    same = ["Add", "Sub", "Mul", "Div", "Mod", "BitwiseAnd", "BitwiseXor"] + ["Min", "Max"] * (
        dtype != "int16"
    )
    a, b = pairs(dtype)
    type = f"{dtype}[{len(a)}]"
    results = [(type, f"{op}(a, b)") for op in same] + [(type, "Abs(a)")]
    results += [(f"bool[{len(a)}]", f"{op}(a, b)") for op in ("Less", "GreaterOrEqual", "Equal")]
    assert_right_on(VULKAN, model_of(f"{type} a, {type} b", results), [{"a": a, "b": b}], identical)


@on_each_gpu
@pytest.mark.parametrize("dtype", ["int64", "int8"])
def test_vectors_of_integers(dtype, gpu):
    a, b = (each[-16:] for each in pairs(dtype))
    results = [(f"{dtype}[16]", f"{op}(a, b)") for op in ("Add", "Div", "Max")] + [("bool[16]", "Less(a, b)")]
    assert_right_on(gpu, model_of(f"{dtype}[16] a, {dtype}[16] b", results), [{"a": a, "b": b}], identical)


def test_shifts():
    results = [("uint64[N]", f'BitShift<direction="{side}">(a, b)') for side in ("LEFT", "RIGHT")]
    a, b = np.array(list(itertools.product(edges("uint64"), (0, 1, 31, 32, 33, 63))), np.uint64).T
    feeds = [{"a": a.copy(), "b": b.copy()}]
    assert_right_on(VULKAN, model_of("uint64[N] a, uint64[N] b", results), feeds, identical)


@on_each_gpu
def test_casts(gpu):
    to = {"float": 1, "uint8": 2, "int8": 3, "int16": 5, "int32": 6, "int64": 7, "bool": 9}
    results = [(f"{type}[N]", f"Cast<to={to[type]}>(long)") for type in to if type != "int64"]
    results += [(f"{type}[N]", f"Cast<to={to[type]}>(byte)") for type in ("float", "int16", "int64")]
    results.append(("int64[N]", "Cast<to=7>(real)"))
    # Ties of float32, and numbers that miss one only in their lowest bit.
    ties = [sign * (2**60 + odd * 2**36 + step) for sign in (1, -1) for odd in (1, 3) for step in (-1, 0, 1)]
    long = np.concatenate([edges("int64"), ties])
    feed = {"long": long, "byte": long.astype(np.int8), "real": (long / 2.5).astype(np.float32)}
    assert_right_on(gpu, model_of("int64[N] long, int8[N] byte, float[N] real", results), [feed], identical)


def test_every_float16_is_widened_and_rounded_as_in_numpy():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        exact = halves.astype(np.float32)
        ties = (exact[:-1] + exact[1:]) / 2
        extremes = np.float32([65519.99, 65520, 1e30, 1e-30, 1e-45])
        singles = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), extremes])
        want = [exact, singles.astype(np.float16)]
    results = [("float[N]", "Cast<to=1>(half)"), ("float16[M]", "Cast<to=10>(single)")]
    model = model_of("float16[N] half, float[M] single", results)
    identical(run_on(VULKAN, model, [{"half": halves, "single": singles}])[0], want)


@on_each_gpu
@pytest.mark.parametrize("size", ["N", "256"])
def test_reductions_of_long_integers(size, gpu):
    results = [("int64[2,1]", f"{op}<axes=[1]>(x)") for op in ("ReduceMax", "ReduceMin")]
    results += [("int64[2,1]", "ArgMax<axis=1>(x)"), ("int64[1,1]", "ReduceSum(x)")]
    x = np.random.default_rng(0).integers(-(2**44), 2**44, (2, 256))
    assert_right_on(gpu, model_of(f"int64[2,{size}] x", results, 17), [{"x": x}], identical)


@on_each_gpu
def test_an_index_is_checked_in_all_its_bits(gpu):
    model = parse("main (float[5,3] table, int64[B,T] ids) => (float[B,T,3] y) {y = Gather(table, ids)}")
    table = np.arange(15, dtype=np.float32).reshape(5, 3)
    feeds = [{"table": table, "ids": np.array([[0, -5, each]])} for each in (4, 5, 2**32, -(2**32) + 1, 1)]
    assert_right_on(gpu, model, feeds, identical)


@pytest.mark.parametrize("dtype", ["float16", "uint8", "bool", "double"])
def test_moves_keep_the_last_bytes(dtype):
    results = [(f"{dtype}[N,M]", "Transpose(x)"), (f"{dtype}[M,?]", "Concat<axis=1>(x, x)")]
    results.append((f"{dtype}[?,N]", "Concat<axis=0>(x, x)"))
    shapes = [(3, 5), (1, 1), (2, 3), (0, 3)]
    feeds = [{"x": (np.arange(1, m * n + 1) % 7).reshape(m, n).astype(dtype)} for m, n in shapes]
    assert_right_on(VULKAN, model_of(f"{dtype}[M,N] x", results), feeds, identical)


def test_a_table_of_constants():
    model = parse("""main (int64[N] i) => (int64[N] y, float16[N] z) {
        longs = Constant<value=int64[3] {-1, 5000000000, 7}>() y = Gather(longs, i)
        halves = Constant<value=float16[3] {15360, 1, 64512}>() z = Gather(halves, i)}""")
    assert_right_on(VULKAN, model, [{"i": np.array([1, 2, 0])}], identical)


def test_arithmetic_of_float64():
    limits, rng = np.finfo(np.float64), np.random.default_rng(0)
    special = [
        0,
        1,
        1 + limits.eps,
        limits.eps / 2,
        3,
        limits.max,
        limits.tiny,
        5e-324,
        3e-310,
        np.inf,
        np.nan,
    ]
    ends = np.array(list(itertools.product([*special, *np.negative(special)], repeat=2))).T
    anywhere = rng.integers(0, 2**64, (2, 2000), np.uint64).view(np.float64)
    a, b = np.concatenate([ends, anywhere, rng.standard_normal((2, 2001)) * 1e3], axis=1)
    type = f"double[{len(a)}]"
    results = [(type, f"{op}(a, b)") for op in ("Add", "Sub", "Mul", "Div", "Max")]
    results += [(f"bool[{len(a)}]", f"{op}(a, b)") for op in ("Less", "Equal")]
    results.append((f"float[{len(a)}]", "Cast<to=1>(a)"))
    assert_right_on(VULKAN, model_of(f"{type} a, {type} b", results), [{"a": a, "b": b}], identical)


def test_casts_of_float64():
    results = [("double[N]", f"Cast<to=11>({name})") for name in ("long", "single")]
    results.append(("int64[N]", "Cast<to=7>(real)"))
    long = edges("int64")
    feed = {"long": long, "single": (long * 1e-45).astype(np.float32), "real": long / 2.5}
    assert_right_on(
        VULKAN, model_of("int64[N] long, float[N] single, double[N] real", results), [feed], identical
    )


def test_a_range_of_floats_has_the_length_that_float64_gives():
    model = parse(
        "main (float start, float limit, float step) => (float[N] y) {y = Range(start, limit, step)}"
    )
    ranges = [(0, 0.3, 0.1), (1, 1, 1), (5, -1, -1.5), (0, 1, 0)]
    feeds = [dict(zip(("start", "limit", "step"), map(np.array, np.float32(each)))) for each in ranges]
    assert_right_on(VULKAN, model, feeds)
