"""Models of static shape for TOSA and StableHLO, each with its feeds."""

import json
from pathlib import Path

import numpy as np

from support.running import floats, run_module
from torch_mlir_fixup.backends.iree.compiling import compile_module
from torch_mlir_fixup.backends.iree.flags import THIS_CPU
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module

CASES = Path(__file__).parents[1] / "e2e" / "cases"
X, CELL = floats(2, 4), floats(4, 4, seed=1)
_TRIPS = [np.array(trips) for trips in (0, 1, 4)]

_LSTM_IN_A_LOOP = """m (int64 n, float[20,2,4] x, float[1,16,4] w, float[1,16,4] r) => (float[20,2,4] y)
    <int64[1] one = {1}, bool yes = {1}> {
    y = Loop(n, yes, x) <body = b (int64 i, bool go, float[20,2,4] s) => (bool on, float[20,2,4] t) {
        on = Identity(go) out = LSTM <hidden_size = 4> (s, w, r) t = Squeeze(out, one)}>}"""
_LONG_SCAN = """m (float[4] h, float[40,4] x) => (float[4] last, float[40,4] y) {
    last, y = Scan <num_scan_inputs = 1, scan_input_directions = [1],
        body = b (float[4] s, float[4] row) => (float[4] t, float[4] u) {
            a = Add(s, row) t = Tanh(a) u = Neg(t)}> (h, x)}"""
_LONG_SEQUENCE = """m (float[30,4] x) => (float[30,4] y) <int64 n = {30}, int64 k = {-7}, bool yes = {1}> {
    empty = SequenceEmpty()
    rows = Loop(n, yes, empty) <body = b (int64 i, bool go, seq(float[4]) s) => (bool on, seq(float[4]) t) {
        on = Identity(go) row = Gather(x, i) rest = Mod(i, k) factor = Cast <to = 1> (rest)
        item = Mul(row, factor) t = SequenceInsert(s, item)}>
    y = ConcatFromSequence <axis = 0, new_axis = 1> (rows)}"""
_COSTLY_IF = """m (bool c, float[2,4] x, float[4,4] w) => (float[2,4] y) {
    y = If(c) <then_branch = t () => (a) {a = MatMul(x, w)}, else_branch = e () => (b) {b = Neg(x)}>}"""


def _case(name):
    return (CASES / f"{name}.onnxtxt").read_text()


CONTROL_FLOW = {
    "if": (_COSTLY_IF, [{"c": np.array(c), "x": X, "w": CELL} for c in (True, False)]),
    "early exit": (
        _case("loop_early_exit"),
        [{"trips": n, "limit": np.array(limit, np.float32), "x": X} for n in _TRIPS for limit in (0, 0.2)],
    ),
    "nested loops": (_case("loop_nested"), [{"trips": n, "x": X, "cell": CELL} for n in _TRIPS]),
    "if in a loop": (_case("if_inside_loop"), [{"trips": n, "x": X, "cell": CELL} for n in _TRIPS]),
    "lstm in a loop": (
        _LSTM_IN_A_LOOP,
        [
            {"n": n, "x": floats(20, 2, 4), "w": floats(1, 16, 4), "r": floats(1, 16, 4, seed=1)}
            for n in _TRIPS
        ],
    ),
    "long scan": (_LONG_SCAN, [{"h": floats(4), "x": floats(40, 4)}]),
    "long sequence": (_LONG_SEQUENCE, [{"x": floats(30, 4)}]),
}

_LONGS = {"a": np.array([5 * 10**9, -7, 2**40, 2**40 + 1]), "b": np.array([7, 3, -5, 2**33 + 1])}
_BYTES = {"a": np.array([200, 3, 255, 127], np.uint8), "b": np.array([7, 200, 130, 128], np.uint8)}


def _on(type, feed, result, code):
    return f"m ({type}[4] a, {type}[4] b) => ({result} y) {{{code}}}", [feed]


# What a stock pipeline gets wrong, with no error.
INTEGERS = {
    **{f"int64 {op}": _on("int64", _LONGS, "int64[4]", f"y = {op}(a, b)") for op in ("Add", "Sub", "Mod")},
    "int64 ArgMax": _on("int64", _LONGS, "int64[1]", "y = ArgMax(a)"),
    **{f"uint8 {op}": _on("uint8", _BYTES, "uint8[4]", f"y = {op}(a, b)") for op in ("Max", "Div")},
    "uint8 Less": _on("uint8", _BYTES, "bool[4]", "y = Less(a, b)"),
    "uint8 Cast": _on("uint8", _BYTES, "float[4]", "y = Cast <to = 1> (a)"),
    "uint8 ReduceMax": _on("uint8", _BYTES, "uint8[1]", "y = ReduceMax(a)"),
}


def run_lowered(text, target, feeds):
    """In IREE, which has a time limit here."""
    module = parse_module(text.encode(), backend_context())
    return run_module(compile_module(module, target, THIS_CPU, Path()).path, feeds)


def report():
    return json.loads(Path("report.json").read_text())
