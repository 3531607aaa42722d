"""The three transforms of Winograd's F(4, 3), along one axis."""

from __future__ import annotations

import math

from torch_mlir_fixup.kernels.code import Value, select

# The polynomials are evaluated at 0, plus and minus these two, and infinity. 1 and 2 would round more.
_A, _B = math.sqrt(0.5), math.sqrt(2)
# For each of the two, the inverse of the product of its distances from the other points.
_OF_A, _OF_B = -1 / 1.5, 1 / 6


def of_pixels(d: list[Value]) -> list[Value]:
    found = [(d[0] + d[4]).plus_product(d[2], d[2].like(-2.5))]
    for point, other in ((_A, _B), (_B, _A)):
        even, odd = (d[high].plus_product(d[high - 2], d[0].like(-round(other**2, 3))) for high in (4, 3))
        found += [even.plus_product(odd, odd.like(sign * point)) for sign in (1, -1)]
    return [*found, (d[1] + d[5]).plus_product(d[3], d[3].like(-2.5))]


def of_weights(g: list[Value]) -> list[Value]:
    found = [g[0]]
    for point in (_A, _B):
        even = g[0].plus_product(g[2], g[2].like(round(point**2, 3)))
        found += [even.plus_product(g[1], g[1].like(sign * point)) for sign in (1, -1)]
    return [*found, g[2]]


def of_sums(m: list[Value]) -> list[Value]:
    pairs = [(m[1] + m[2], m[3] + m[4]), (m[1] - m[2], m[3] - m[4])]
    found = []
    for power, end in enumerate([m[0], None, None, m[5]]):
        a, b = pairs[power % 2]
        first = end.plus_product(a, a.like(_OF_A * _A**power)) if end else a * (_OF_A * _A**power)
        found.append(first.plus_product(b, b.like(_OF_B * _B**power)))
    return found


def factors_of_taps(point: Value) -> list[Value]:
    """What `of_weights` multiplies the three taps by, for one of its six results."""
    factors = []
    for by_point in ([1, 1, 1, 1, 1, 0], [0, _A, -_A, _B, -_B, 0], [0, 0.5, 0.5, 2, 2, 1]):
        factor = point.code.constant(by_point[0], "f32")
        for number in range(1, 6):
            factor = select(point.equals(number), by_point[number], factor)
        factors.append(factor)
    return factors
