"""Writes the synthetic models of `import_speed.py` into a folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser


def parse(text: str) -> onnx.ModelProto:
    return onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]>' + text)


def straight(ops: int) -> onnx.ModelProto:
    steps = ("Add(x{0}, x0)", "Tanh(x{0})", "MatMul(x{0}, w)", "Relu(x{0})")
    body = "\n".join(f"x{i + 1} = {steps[i % 4].format(i)}" for i in range(ops))
    return parse(f"m (float[N,4] x0, float[4,4] w) => (float[N,4] x{ops}) {{{body}}}")


def squeezes(count: int) -> onnx.ModelProto:
    """Each If tests a size of a tensor that has a rank only once the If before it is decided."""
    step = """u{0} = Unsqueeze(x{0}, one) s{0} = Shape(u{0}) d{0} = Gather(s{0}, one) c{0} = Equal(d{0}, one)
        x{1} = If(c{0}) <then_branch = t () => (float[?] a{0}) {{a{0} = Squeeze(u{0}, one)}},
                         else_branch = e () => (float[?,?] b{0}) {{b{0} = Identity(u{0})}}>"""
    body = "\n".join(step.format(i, i + 1) for i in range(count))
    return parse(f"m (float[N] x0) => (float[N] x{count}) <int64[1] one = {{1}}> {{{body}}}")


def heavy(layers: int = 30, width: int = 2048) -> onnx.ModelProto:
    """503 MB of weights, before an If."""
    body = "\n".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(layers))
    model = parse(f"""m (bool c, float[N,{width}] x0) => (float[N,{width}] y) {{{body}
        y = If(c) <then_branch = t () => (float[N,{width}] a) {{a = Neg(x{layers})}},
                   else_branch = e () => (float[N,{width}] b) {{b = Abs(x{layers})}}>}}""")
    rng = np.random.default_rng(0)
    for i in range(layers):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(rng.random((width, width), np.float32), f"w{i}")
        )
    return model


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for size in (1, 10_000, 100_000):
        onnx.save(straight(size), folder / f"straight{size}.onnx")
    for size in (2000, 20_000):
        onnx.save(squeezes(size), folder / f"squeezes{size}.onnx")
    onnx.save(heavy(), folder / "heavy.onnx")
