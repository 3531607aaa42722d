"""The torch ops that compute a symbolic integer give its value, and its truth."""

import operator

from hypothesis import given
from hypothesis import strategies as st

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.host_integers import HostIntegers
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.values import Tensor
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.types import TensorType
from unit.test_facts import M, N, both_ways, seeded, terms

OPS = vars(operator) | {"min": min, "max": max, "Int": int, "size": operator.getitem}
SHAPED = Value(TensorType("f32", (None, None)), fact=Tensor("f32", (N, M)))


def host():
    integers = HostIntegers()
    integers.learn([SHAPED])
    return integers, Builder([], None, 17)


def computed(build, value, shape, tensor=SHAPED):
    values = {tensor: shape}
    for node in build.nodes:
        if node.operands:
            values[node.results[0]] = OPS[node.op.split(".")[2]](*map(values.get, node.operands))
        else:
            values[node.results[0]] = node.attrs["value"]
    return values[value]


@seeded
@given(st.tuples(terms, terms, terms), st.integers(0, 4), st.integers(0, 4))
def test_values_and_checks(three, n, m):
    (a, x), (b, y), (c, z) = (both_ways(term, n, m) for term in three)
    checks = [
        (ar.either(ar.equal(a, b), ar.equal(a, 1)), x in (y, 1)),
        (ar.both(ar.less(a, b), ar.at_least(c, a)), x < y and z >= x),
        (1 - ar.both(ar.equal(a, 0), ar.equal(b, c)), x != 0 or y != z),
    ]
    integers, build = host()
    for dim, holds in checks:
        if integers.knows(dim):
            assert computed(build, integers.truth(build, dim), (n, m)) == holds
            assert computed(build, integers.make(build, dim), (n, m)) == holds
    # torch-mlir takes `size == 0` for false.
    assert all(node.operand(1).fact.value for node in build.nodes if node.op == "torch.aten.eq.int")


def test_a_chain_that_is_too_deep_for_the_analysis_and_for_recursion():
    integers, build = host()
    size, value, from_data = N, 5, dims.unknown()
    for _ in range(3000):
        size, value = ar.mod(size + M, 7), (value + 3) % 7
        from_data = ar.mod(from_data + M, 7)
    assert (integers.knows(size), integers.knows(from_data)) == (True, False)
    assert computed(build, integers.make(build, size), (5, 3)) == value


def test_a_test_that_is_at_hand_without_its_parts():
    is_negative = ar.less(dims.unknown((-9, 9), from_data=True), 0)
    integers, build = HostIntegers(), Builder([], None, 17)
    integers.learn([tensor := Value(SHAPED.type, fact=Tensor("f32", (is_negative, M)))])
    for dim, holds in [(is_negative, True), (1 - ar.both(is_negative, ar.equal(M, 3)), False)]:
        assert computed(build, integers.truth(build, dim), (1, 3), tensor) == holds
