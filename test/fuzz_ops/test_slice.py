"""A seeded slice of the campaign, and proof that it notices false facts."""

from contextlib import closing

import pytest

from fuzz_ops.fuzzer import ENOUGH_CASES, Fuzzer
from fuzz_ops.seeds import all_ops
from torch_mlir_fixup.analysis.rules.call import RULES
from torch_mlir_fixup.analysis.rules.fuzzed import FUZZED
from torch_mlir_fixup.build import opsets
from torch_mlir_fixup.facts.values import Tensor, constant


@pytest.fixture
def fuzzer():
    with closing(Fuzzer(seed=0)) as fuzzer:
        yield fuzzer


def test_facts_hold_and_the_list_of_fuzzed_ops_is_true(fuzzer):
    for op in all_ops():
        fuzzer.fuzz(op, 2 * ENOUGH_CASES)
    assert fuzzer.faults == []
    assert fuzzer.reached == FUZZED


def test_every_op_with_a_rule_is_fuzzed():
    assert {op.removeprefix("onnx.") for op in RULES if op.startswith("onnx.")} <= FUZZED


def _wrong_size(call):
    return Tensor(call.tensor(0).dtype, (call.tensor(0).shape or ())[::-1])


def _wrong_dtype(call):
    return Tensor("si8", call.tensor(0).shape)


def _wrong_value(call):
    source = call.tensor(0)
    return None if source.constant is None else constant(source.dtype, source.constant)


def _wrong_failure(call):
    if 0 in (call.tensor(0).shape or ()):
        raise call.invalid("is empty")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (_wrong_size, " is outside "),
        (_wrong_dtype, "is stated to be si8"),
        (_wrong_value, "Not equal"),
        (_wrong_failure, "is said to fail"),
    ],
)
def test_a_planted_rule_is_caught(rule, message, fuzzer, monkeypatch):
    monkeypatch.setitem(RULES, "onnx.Neg", rule)
    fuzzer.fuzz("Neg", 60)
    assert any(message in fault for fault in fuzzer.faults)


def test_a_missing_opset_adapter_is_caught(fuzzer, monkeypatch):
    monkeypatch.setattr(opsets, "_ADAPTERS", [row for row in opsets._ADAPTERS if "Softmax" not in row[1]])
    fuzzer.fuzz("Softmax", 60)
    assert any("the ONNX output" in fault for fault in fuzzer.faults)
