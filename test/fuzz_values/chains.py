"""Specimens of several ops that fuse: formulas, views and reductions around products and Convs.

All values have rank 3 and hold small whole numbers, so the order of a sum changes nothing. Only a last op
rounds.
"""

import numpy as np

from fuzz_values.size_expressions import Code
from fuzz_values.specimen import Specimen
from support.running import parse

_SIZES = [0, 1, 1, 2, 3, 5, 8, 17, 40]
_CHANNELS = [1, 3, 8, 16, 19, 64]


class _Chain(Code):
    def __init__(self, rng, channels):
        super().__init__(rng)
        self.rng, self.channels = rng, channels

    def floats(self, *shape):
        items = ", ".join(str(self.rng.randint(-2, 2)) for _ in range(int(np.prod(shape))))
        return self.add(f"Constant <value = float{list(shape) if shape else ''} {{{items}}}>")

    def bounded(self, x):
        return self.add("Clip", x, *(self.add(f"Constant <value = float {{{end}}}>") for end in (-9, 9)))

    def axis(self):
        return self.rng.randrange(3)


def _binary(code, x, other):
    operands = [x, code.rng.choice([other, other, code.floats(), code.floats(code.channels)])]
    code.rng.shuffle(operands)
    return code.bounded(code.add(code.rng.choice(["Add", "Sub", "Mul", "Max", "Min"]), *operands))


def _unary(code, x, _):
    if code.rng.random() < 0.5:
        return code.add(code.rng.choice(["Neg", "Abs", "Relu", "Sign", "Trilu"]), x)
    narrow = code.add(f"Cast <to = {code.rng.choice([3, 6, 7, 9, 11])}>", x)
    return code.add("Cast <to = 1>", narrow)


def _choice(code, x, other):
    return code.add("Where", code.add(code.rng.choice(["Less", "Equal"]), x, code.floats()), other, x)


def _transpose(code, x, _):
    return code.add(f"Transpose <perm = {code.rng.choice([[1, 0, 2], [1, 0, 2], [0, 2, 1], [2, 0, 1]])}>", x)


def _slice(code, x, _):
    start, end, step = code.rng.choice([(1, 99, 1), (0, -1, 1), (0, 99, 2), (-1, -99, -1), (0, 1, 1)])
    return code.add("Slice", x, *map(code.numbers, (start, end, code.axis(), step)))


def _concat(code, x, other):
    return code.add(f"Concat <axis = {code.axis()}>", x, code.rng.choice([other, code.add("Neg", x)]))


def _pad(code, x, _):
    mode = code.rng.choice(["constant", "constant", "edge", "reflect", "wrap"])
    pads = code.numbers(*(code.rng.choice([0, 0, 1, 2]) for _ in range(6)))
    return code.add(f'Pad <mode = "{mode}">', x, pads)


def _gather(code, x, _):
    return code.add(
        f"Gather <axis = {code.axis()}>", x, code.numbers(*code.rng.choice([[0], [-1, 0, 1], [0] * 9]))
    )


def _reshape(code, x, _):
    merged = code.add("Reshape <allowzero = 1>", x, _merged_shape(code, x))
    if code.rng.random() < 0.5:
        return code.add("Unsqueeze", merged, code.numbers(code.axis()))
    return code.add("Reshape <allowzero = 1>", code.add("Abs", merged), code.add("Shape", x))


def _merged_shape(code, x):
    first, second, third = (code.add(f"Shape <start = {axis}, end = {axis + 1}>", x) for axis in range(3))
    return code.vector(code.add("Mul", first, second), third)


def _expand(code, x, other):
    return code.add("Expand", x, code.add("Shape", other))


def _reduce(code, x, _):
    axes = code.numbers(*sorted(code.rng.sample(range(3), code.rng.choice([1, 1, 2]))))
    reduced = code.add(f"Reduce{code.rng.choice(['Sum', 'Sum', 'Max', 'Min'])}", x, axes)
    return code.bounded(code.add("Sub", x, reduced) if code.rng.random() < 0.6 else reduced)


def _running_sum(code, x, _):
    flags = f"exclusive = {code.rng.randrange(2)}, reverse = {code.rng.randrange(2)}"
    return code.bounded(
        code.add(f"CumSum <{flags}>", x, code.add(f"Constant <value = int64 {{{code.axis()}}}>"))
    )


def _product(code, x, _):
    return code.bounded(code.add("MatMul", x, code.floats(code.channels, code.channels)))


def _convolution(code, x, _):
    turned, count = code.add("Transpose <perm = [0, 2, 1]>", x), code.channels
    group = code.rng.choice([1, count]) if count < 64 else count
    result = code.add(f"Conv <pads = [1, 1], group = {group}>", turned, code.floats(count, count // group, 3))
    return code.add("Transpose <perm = [0, 2, 1]>", code.bounded(result))


_STEPS = [_binary] * 4 + [_unary, _choice, _transpose, _slice, _concat, _pad, _gather, _reshape, _expand]
_STEPS += [_reduce, _reduce, _running_sum, _product, _product, _convolution]


def _model(rng, channels):
    code, values = _Chain(rng, channels), ["z", "x"]
    for _ in range(rng.randint(3, 8)):
        values.append(rng.choice(_STEPS)(code, values[-1], rng.choice(values)))
    last = rng.choice(["Identity", "Identity", "Sigmoid", "Tanh", "Sin", "Softmax", "ReduceMean"])
    outputs = [code.add(last, values[-1]), *rng.sample(values[2:-1], rng.randrange(2))]
    text, width = " ".join(code.lines), rng.choice(["?", channels])
    signature = f"(float[?,?,{channels}] x, float[?,?,{width}] z) => ({', '.join(outputs)})"
    return text, parse(f'<ir_version: 10, opset_import: ["": 21]> main {signature} {{{text}}}'), width


def specimen_of_a_chain(runtime, rng):
    while True:
        channels = rng.choice(_CHANNELS)
        text, model, width = _model(rng, channels)
        specimen, numbers = Specimen(text, model), np.random.default_rng(rng.getrandbits(32))
        for _ in range(14):
            shape = [rng.choice(_SIZES), rng.choice(_SIZES), channels]
            other = [rng.choice([size] * 6 + [1, 1, 4]) for size in shape]
            other[-1] = other[-1] if width == "?" else channels
            feed = [numbers.integers(-4, 5, sizes).astype(np.float32) for sizes in (shape, other)]
            specimen.add_run(runtime, dict(zip("xz", feed)))
        if sum(not isinstance(run.wanted, str) for run in specimen.runs) > 4:
            return specimen
