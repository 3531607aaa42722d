"""The laws of the joins, and the soundness of symbolic arithmetic."""

import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.fact_checker import evaluate
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dtypes import INTEGER_RANGES
from torch_mlir_fixup.facts.joins import Widening, join, listed
from torch_mlir_fixup.facts.knowledge import Knowledge
from torch_mlir_fixup.facts.values import UNKNOWN, Maybe, Tensor
from torch_mlir_fixup.ir.types import common_type, type_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
N, M = (dims.unknown(origin=dims.Origin("x", axis, name)) for axis, name in enumerate("NM"))
shapes = st.none() | st.lists(st.sampled_from([0, 1, 2, N, M]), max_size=2).map(tuple)
tensors = st.builds(Tensor, st.sampled_from(["f32", "si64"]), shapes)
facts = (
    tensors
    | st.lists(tensors, max_size=2).map(listed)
    | st.builds(Maybe, st.just(1), tensors)
    | st.just(UNKNOWN)
)


def either(a, b):
    return join(a, b, dims.unknown((0, 1)))


@seeded
@given(facts, facts, facts)
def test_join_is_idempotent_commutative_and_associative(a, b, c):
    assert type_of(either(a, a)) == type_of(a)
    assert type_of(either(a, b)) == type_of(either(b, a))
    assert type_of(either(either(a, b), c)) == type_of(either(a, either(b, c)))


@seeded
@given(facts, facts)
def test_join_is_an_upper_bound(a, b):
    assert type_of(either(either(a, b), a)) == type_of(either(a, b))
    assert either(a, UNKNOWN) is UNKNOWN


@seeded
@given(tensors, tensors)
def test_the_join_of_types_agrees(a, b):
    assert common_type(type_of(a), type_of(b)) == type_of(either(a, b))


@seeded
@given(facts, facts)
def test_widening_covers_both_and_then_stops(carried, yielded):
    widening = Widening()
    wider = widening.widen(carried, yielded)
    assert type_of(either(either(wider, carried), yielded)) == type_of(wider)
    widening.grew = False
    widening.widen(wider, yielded)
    assert not widening.grew


OPS = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (ar.minimum, min),
    (ar.maximum, max),
    (ar.equal, lambda a, b: int(a == b)),
    (ar.less, lambda a, b: int(a < b)),
    (lambda a, _: ar.floor_div(a, 3), lambda a, _: a // 3),
    (lambda a, _: ar.mod(a, 2), lambda a, _: a % 2),
]
terms = st.recursive(
    st.sampled_from(["N", "M", -1, 0, 1, 2]), lambda t: st.tuples(st.sampled_from(OPS), t, t), max_leaves=6
)


def both_ways(term, n, m):
    """The symbolic integer of a term, and its value."""
    if not isinstance(term, tuple):
        return {"N": (N, n), "M": (M, m)}.get(term, (term, term))
    (symbolic, concrete), (a, x), (b, y) = term[0], both_ways(term[1], n, m), both_ways(term[2], n, m)
    return symbolic(a, b), concrete(x, y)


@seeded
@given(terms, terms, st.integers(0, 4), st.integers(0, 4))
def test_symbols_and_path_knowledge_hold_for_the_real_values(term, tested, n, m):
    (dim, value), (other, other_value) = both_ways(term, n, m), both_ways(tested, n, m)
    assert evaluate(dim, {N.symbol: n, M.symbol: m}) in (value, None)
    knowledge = Knowledge()
    knowledge.assume(ar.less(other, 2), other_value < 2)
    low, high = knowledge.bounds(dim)
    assert low <= value <= high


def test_sums_with_a_size_from_the_data_keep_their_formula():
    number = dims.unknown(INTEGER_RANGES["si64"], from_data=True)
    assert not ar.fits(number + 2, INTEGER_RANGES["si64"])
    assert ar.fits(size := ar.as_size(number) * 8 + 2, INTEGER_RANGES["si64"])
    assert [evaluate(size, {number.symbol: given}) for given in (-1, 0, 5)] == [2, 2, 42]
