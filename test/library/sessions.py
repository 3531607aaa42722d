"""What the tests of sessions share."""

import subprocess
import sys
import textwrap

import numpy as np
import onnx

from support.running import parse

ONE = {"x": np.ones(1, np.float32)}
SCALING = "m (float[N] x) => (float[N] y) <float[1] w = {1}> {y = Mul(x, w)}"
LOOP = """m (float[1] x, int64[1] n) => (float[1] y) {y = Loop(n, "", x)
    <body = b (int64 i, bool go, float[1] h) => (bool on, float[1] k) {on = Identity(go) k = Tanh(h)}>}"""
_OPSETS = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "com.microsoft": 1, "my": 1]>'


def model(text, **weights):
    made = parse(_OPSETS + text)
    made.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return made


def layer(seed=0):
    """Large enough to take threads. `i` can make a call fail."""
    text = """m (float[N,256] x, int64[1] i) => (float[N,256] big, float[N,16] medium, float[1] small)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] end = {16}> {big = MatMul(x, w)
        medium = Slice(big, zero, end, one)
        sums = ReduceSum <keepdims = 0> (big, one) small = Gather(sums, i)}"""
    return model(text, w=np.random.default_rng(seed).standard_normal((256, 256), np.float32))


def rows(count, index=0):
    return {"x": np.ones((count, 256), np.float32), "i": np.array([index])}


def python(code, folder, **options):
    """What a program prints. It has `np`, `runtime` and the names of this file."""
    header = f"import sys; sys.path[:0] = {sys.path!r}\n" + (
        "import numpy as np; from torch_mlir_fixup import runtime; from library.sessions import *\n"
    )
    command = [sys.executable, "-c", header + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
