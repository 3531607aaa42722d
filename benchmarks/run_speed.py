"""`timeout 600 python benchmarks/run_speed.py [MODEL.onnx INPUTS.npz ...]`: compiled models in IREE.

It shows how a loop's time grows with its trips, and for each model what the run-time checks cost.
"""

import re
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import iree.compiler
import iree.runtime
import numpy as np
import onnx
from make_models import parse
from measure import BIN

from torch_mlir_fixup.backends.iree.flags import THIS_CPU
from torch_mlir_fixup.passes.workarounds.iree.bounded_sizes import FLAG as ALIGNMENT

LOOP = """m (int64 limit, int64 last, float[256] x) => (float[256] y, float[?,256] rows) {
    y, rows = Loop(limit, "", x) <body = b (int64 i, bool go, float[256] v)
        => (bool on, float[256] w, float[256] row) {on = STOP w = Tanh(v) row = Neg(v)}> }"""


def repaired(model: Path) -> str:
    return subprocess.check_output([BIN / "torch-mlir-fixup", "--quiet", model], text=True)


def compiled(mlir: str) -> Any:
    flatbuffer = iree.compiler.compile_str(mlir, extra_args=[*THIS_CPU, ALIGNMENT])
    module = iree.runtime.load_vm_flatbuffer(flatbuffer, driver="local-sync")
    return module[next(name for name in module.vm_module.function_names if "$" not in name)]


def ratio(work: str, rounds: int, *calls: Callable[[], object]) -> None:
    a, b = map(min, zip(*([timeit.timeit(call, number=1) for call in calls] for _ in range(rounds))))
    print(f"{work}: {a / b:.2f}x ({a * 1000:.3f} ms / {b * 1000:.3f} ms)", flush=True)


def main(folder: Path, paths: list[Path]) -> None:
    for kind, stop in (("counted", "Identity(go)"), ("early exit from 10^18", "Less(i, last)")):
        onnx.save(parse(LOOP.replace("STOP", stop)), folder / "loop.onnx")
        loop = compiled(repaired(folder / "loop.onnx"))
        limits = {trips: trips if kind == "counted" else 10**18 for trips in (10_000, 1000)}
        calls = [
            partial(loop, np.array(limit), np.array(n), np.ones(256, np.float32))
            for n, limit in limits.items()
        ]
        ratio(f"scan output, {kind}, 10,000 trips against 1,000", 10, *calls)
    for model, inputs in zip(paths[::2], paths[1::2]):
        checked, stored = repaired(model), np.load(inputs)
        unchecked, count = re.subn(r"(?m)^ *torch\.runtime\.assert .*\n", "", checked)
        arguments = [stored[info.name] for info in onnx.load(model).graph.input]
        calls = [partial(compiled(mlir), *arguments) for mlir in (checked, unchecked)]
        ratio(f"{model.stem} with its {count} checks against without", 2000, *calls)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), list(map(Path, sys.argv[1:])))
