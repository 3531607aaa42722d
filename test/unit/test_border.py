"""Sequences and optionals among a model's inputs and outputs."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.running import assert_same, floats, parse, run_compiled, session, to_mlir, to_onnx
from torch_mlir_fixup.errors import FixupError

BIAS = """main (float[N] x, optional(float[?]) bias) => (float[N] y) {
    given = OptionalHasElement(bias)
    y = If(given) <then_branch = t () => (a) {b = OptionalGetElement(bias) a = Add(x, b)},
                   else_branch = e () => (n) {n = Neg(x)}> }"""
SEQUENCES = """main (seq(float[?]) s, float[N] x) => (seq(float[?]) t, float[?] y) {
    t = SequenceInsert(s, x) y = ConcatFromSequence <axis = 0> (t) }"""
MAYBE = """main (bool c, float[N,2] x) => (optional(float[?,2]) y) {
    y = If(c) <then_branch = t () => (a) {a = Optional(x)},
               else_branch = e () => (b) {b = Optional <type = float[?,2]> ()}> }"""


def test_one_module_serves_an_optional_input_given_and_absent():
    model, x, bias = parse(BIAS, 18), floats(3), floats(3, seed=1)
    feeds = [[x, np.array(True), bias], [x, np.array(False), floats(0)]]
    given, absent = run_compiled(model, feeds, optionals=["bias"])
    assert_same(given, session(model).run(None, {"x": x, "bias": bias}))
    assert_same(absent, session(model).run(None, {"x": x}))


def test_an_optional_input_keeps_its_signature_unless_asked():
    assert "bias.present" not in to_mlir(parse(BIAS, 18))


def test_sequences_become_tensors():
    model, items = parse(SEQUENCES), [floats(2), floats(0), floats(3, seed=1)]
    [got] = run_compiled(model, [items], sequence_lengths={"s": 2})
    sequence, joined = session(model).run(None, {"s": items[:2], "x": items[2]})
    assert_same(got, [*sequence, joined])


def test_an_optional_output_becomes_a_flag_and_a_tensor():
    present, absent = run_compiled(parse(MAYBE, 18), [[np.array(c), floats(3, 2)] for c in (True, False)])
    assert_same(present, [np.array(True), floats(3, 2)])
    assert_same(absent, [np.array(False), floats(0, 2)])


def test_the_report_gives_the_new_signature(cli, save):
    done = cli(save(SEQUENCES), "--sequence-length", "s=1", "-o", "m.mlir", "--report", "r.json")
    report = json.loads(Path("r.json").read_text())
    assert [port["name"] for port in report["inputs"]] == ["s.0", "x"]
    assert [port["name"] for port in report["outputs"]] == ["t.0", "t.1", "y"]
    assert "output 't' became 't.0', 't.1'" in done.stderr


def test_a_sequence_of_unknown_length_names_the_flag(cli, save):
    assert "--sequence-length" in cli(save(SEQUENCES), "-o", "m.mlir").stderr


def test_onnx_output_keeps_its_sequences():
    assert [info.name for info in to_onnx(parse(SEQUENCES)).graph.output] == ["t", "y"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence_lengths": {"x": 2}}, "the valid names are: 's'"),
        ({"sequence_lengths": {"s": 257}}, "from 0 to 256"),
        ({"optionals": ["s"]}, "no input of that kind"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(FixupError, match=message):
        to_mlir(parse(SEQUENCES), **options)
