"""A seeded slice of what `campaign.py` runs at length."""

import sys
from collections import Counter

import pytest
from hypothesis import Phase, given, seed, settings

from fuzz.generator import cases
from fuzz.properties import SETTINGS, check_mlir_route, check_onnx_route, check_vmfb_route
from torch_mlir_fixup.facts import arithmetic, dims


def run(check, strategy, examples, **options):
    tally = Counter()

    @seed(1)
    @settings(SETTINGS, max_examples=examples, **options)
    @given(strategy)
    def holds(case):
        check(case, tally)

    holds()
    return tally


def test_repaired_models_equal_their_originals():
    tally = run(check_onnx_route, cases(), 120)
    assert all(tally[action] for action in ("sunk", "kept", "pruned by shape", "pruned by must-fail")), tally


def test_they_do_in_iree():
    assert run(check_vmfb_route, cases(), 8)["runs compared"]


def test_they_do_as_mlir_with_no_flag():
    with_joins = cases().filter(
        lambda case: {"Loop", "Scan"} & {node.op_type for node in case.model.graph.node}
    )
    assert run(check_mlir_route, with_joins, 8)["compiled: right"] >= 6


def test_a_model_without_control_flow_keeps_its_results():
    tally = run(check_onnx_route, cases(depth=0), 60)
    assert tally["runs compared"]
    assert not tally["refused"]


def _one_symbol_for_every_unknown_size(monkeypatch):
    size, unknown = dims.unknown(), dims.unknown

    def planted(*args, **named):
        return unknown(*args, **named) if args else size

    # Most rules import the function itself.
    for name, module in list(sys.modules.items()):
        if name.startswith("torch_mlir_fixup") and getattr(module, "unknown", None) is unknown:
            monkeypatch.setattr(module, "unknown", planted)


def _a_join_that_forgets_the_else_branch(monkeypatch):
    monkeypatch.setattr("torch_mlir_fixup.facts.joins.select", lambda condition, a, b: a)


def _a_size_that_is_never_one(monkeypatch):
    equal = arithmetic.equal
    monkeypatch.setattr(arithmetic, "equal", lambda a, b: 0 if isinstance(a, dims.Expr) else equal(a, b))


@pytest.mark.parametrize(
    "plant",
    [_one_symbol_for_every_unknown_size, _a_join_that_forgets_the_else_branch, _a_size_that_is_never_one],
)
def test_a_planted_fault_is_caught(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        run(check_onnx_route, cases(), 300, phases=[Phase.generate])
