"""Specimens that compute with the sizes of a matrix, and cut, pad, count or reshape by the result."""

import numpy as np

from fuzz_values.specimen import Specimen
from support.running import parse

_BINARY = ["Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Mod <fmod = 1>", "Min", "Max"]
_NARROW_TYPES = [2, 3, 5, 6, 9]
_NUMBERS = [-7, -3, -2, -1, 1, 2, 2, 3, 4, 5, 50]
_SIZES = [0, 1, 1, 2, 3, 4, 5, 6, 8, 12]


class Code:
    def __init__(self, rng):
        self.lines, self._rng = [], rng

    def add(self, op, *operands):
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {op} ({', '.join(operands)})")
        return name

    def numbers(self, *items):
        return self.add(f"Constant <value = int64[{len(items)}] {{{', '.join(map(str, items))}}}>")

    def vector(self, *items):
        return self.add("Concat <axis = 0>", *items)

    def size(self):
        axis = self._rng.randrange(2)
        return self.add(f"Shape <start = {axis}, end = {axis + 1}>", "x")

    def operand(self, depth):
        return (
            self.numbers(self._rng.choice(_NUMBERS)) if self._rng.random() < 0.5 else self.expression(depth)
        )

    def expression(self, depth=3):
        """A vector of one element."""
        rng = self._rng
        if not depth or rng.random() < 0.15:
            return self.size()
        inner, luck = self.expression(depth - 1), rng.random()
        if luck < 0.65:
            operands = [inner, self.operand(depth - 1)]
            return self.add(rng.choice(_BINARY), *operands[:: rng.choice([1, 1, -1])])
        if luck < 0.73:
            return self.add(rng.choice(["Neg", "Abs"]), inner)
        if luck < 0.83:
            return self.add("Cast <to = 7>", self.add(f"Cast <to = {rng.choice(_NARROW_TYPES)}>", inner))
        if luck < 0.92:
            factor = self.add(f"Constant <value = float {{{rng.choice([0.5, 0.7, -0.3, 1.5])}}}>")
            scaled = self.add("Mul", self.add("Cast <to = 1>", inner), factor)
            return self.add("Cast <to = 7>", self.add(rng.choice(["Floor", "Ceil", "Identity"]), scaled))
        test = self.add(rng.choice(["Less", "Equal", "GreaterOrEqual"]), inner, self.operand(0))
        return self.add("Where", test, inner, self.operand(depth - 1))


def _slice(code, rng):
    step = code.numbers(rng.choice([1, 1, 1, 2, -1, -2]))
    return code.add("Slice", "x", code.operand(3), code.expression(), code.numbers(rng.randrange(2)), step)


def _pad(code, rng):
    amounts = [code.expression(2), code.operand(1), code.numbers(0), code.numbers(rng.randrange(2))]
    rng.shuffle(amounts)
    return code.add("Pad", "x", code.vector(*amounts))


def _range(code, rng):
    parts = [code.operand(2), code.expression(), code.operand(1) if rng.random() < 0.5 else code.numbers(1)]
    return code.add("Range", *(code.add("Squeeze", part) for part in parts))


def _reshape(code, rng):
    source = "x"
    if rng.random() < 0.4:
        source = code.add("Tile", "x", code.vector(code.expression(1), code.operand(1)))
    sizes = [code.expression(2), code.numbers(-1), *[code.operand(0)] * rng.randrange(2)]
    rng.shuffle(sizes)
    return code.add("Reshape", source, code.vector(*sizes))


def _value(code, rng):
    return code.expression(4)


def specimen_of_sizes(runtime, rng):
    while True:
        code = Code(rng)
        result = rng.choice([_slice, _pad, _range, _reshape, _value])(code, rng)
        text = " ".join(code.lines)
        specimen = Specimen(text, parse(f"main (float[?,?] x) => ({result}) {{{text}}}"))
        for _ in range(20):
            shape = rng.choice(_SIZES), rng.choice(_SIZES)
            specimen.add_run(
                runtime, {"x": np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)}
            )
        if len(specimen.runs) > 5:
            return specimen
