"""Brings the heads of new tokens behind those of a cache, and turns them by their position on the way."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import Code, Value, maximum, minimum
from torch_mlir_fixup.kernels.copies import Mover
from torch_mlir_fixup.kernels.kernel import Plan, Shape

_PAIRS_AT_ONCE = 8


@dataclass(frozen=True)
class AppendHeads(Mover):
    """[batch, tokens, features] gives [batch, heads, places, width], from the head `first_head` on.

    The operands go on with the position of each row's first token, the past if it `has_past`, and the tables
    of cosines and sines if `pairs` of features turn. What stays of the past comes first, and zeros come last.
    """

    first_head: int
    width: int
    has_past: bool
    pairs: int
    is_interleaved: bool

    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        (_, tokens, features), (batch, heads, places, _) = shapes[0], shapes[-1]
        return Plan(
            tasks=batch * heads,
            heads=heads,
            tokens=tokens,
            features=features,
            places=places,
            past=shapes[2][2] if self.has_past else code.constant(0),
            angles=shapes[-2][0] if self.pairs else code.constant(0),
        )

    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        source, starts, result, width = buffers[0], buffers[1], buffers[-1], self.width
        row, head, corner = (
            task // plan.heads,
            task % plan.heads + self.first_head,
            task * plan.places * width,
        )
        # The check of the positions may come later, so any number must be safe here.
        start = maximum(starts[row].convert("index_cast", "index"), 0)
        kept = minimum(start, minimum(plan.past, plan.places))
        added = minimum(plan.tokens, plan.places - kept)
        if self.has_past:
            self.copy(buffers[2], task * plan.past * width, result, corner, kept * width)
        for token in code.range(0, added):
            own, place = (
                (row * plan.tokens + token) * plan.features + head * width,
                corner + (kept + token) * width,
            )
            if self.pairs:
                angle = minimum(start + token, plan.angles - 1) * self.pairs
                self._turn(code, buffers, own, angle, place)
            turned = 2 * self.pairs
            self.copy(source, own + turned, result, place + turned, code.constant(width - turned))
        end = kept + added
        self.fill(code.constant(0, "f32"), result, corner + end * width, (plan.places - end) * width)

    def _turn(self, code: Code, buffers: list[Buffer], start: Value, angle: Value, place: Value) -> None:
        source, *_, cosines, sines, result = buffers
        lanes = _PAIRS_AT_ONCE
        for pair in code.range(0, self.pairs, lanes):
            cos, sin = cosines.load(angle + pair, lanes), sines.load(angle + pair, lanes)
            if self.is_interleaved:
                both = source.load(start + 2 * pair, 2 * lanes)
                a, b = (both.lanes_at(range(first, 2 * lanes, 2)) for first in (0, 1))
                picks = [index // 2 + lanes * (index % 2) for index in range(2 * lanes)]
                result[place + 2 * pair] = (a * cos - b * sin).lanes_at(picks, b * cos + a * sin)
            else:
                a, b = source.load(start + pair, lanes), source.load(start + self.pairs + pair, lanes)
                result[place + pair] = a * cos - b * sin
                result[place + self.pairs + pair] = b * cos + a * sin
