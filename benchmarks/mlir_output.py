"""`PYTHONPATH=test python benchmarks/mlir_output.py [NAME ...]`: our MLIR beside the stock importer's.

Both go through the same stock tools, with no flag but the target's. A model that the stock route does not
compile, or gets wrong, is left out. The full-size ones are those that `make test-models` has exported.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import numpy as np
import onnx
from iree.runtime import load_vm_flatbuffer
from measure import BIN, Command, once, ours, stock
from peers import fastest, peer, show

from models.catalog import MODELS, Model
from support.running import TO_TORCH, floats, parse
from torch_mlir_fixup.backends.iree.flags import THIS_CPU

# torch-mlir lowers few ops of an older one.
OPSET = 17
SMALL = {
    "masked_scores": (
        """main (float[B,4,T,16] q, float[B,4,16,T] k, float[B,1,1,T] mask) => (float[B,4,T,T] y) {
            scores = MatMul(q, k) masked = Add(scores, mask) y = Softmax(masked) }""",
        {"q": floats(1, 4, 384, 16), "k": floats(1, 4, 16, 384), "mask": floats(1, 1, 1, 384)},
    ),
    "elementwise": (
        """main (float[N,M] a, float[N,M] b, float[N,M] c) => (float[N,M] y) {
            p = Mul(a, b) s = Add(p, c) r = Relu(s) y = Sub(r, a) }""",
        dict.fromkeys("abc", floats(512, 512)),
    ),
}


def compiled(front: Command, mlir: Path) -> tuple[Any, float]:
    """The entry point, and the CPU seconds that the three tools took."""
    lowered, module = mlir.with_suffix(".torch.mlir"), mlir.with_suffix(".vmfb")
    before = sum(os.times()[2:4])
    once(front)
    once([BIN / "torch-mlir-opt", f"--{TO_TORCH}", mlir, "-o", lowered])
    once([BIN / "iree-compile", *THIS_CPU, lowered, "-o", module])
    loaded = load_vm_flatbuffer(module.read_bytes(), driver="local-sync")
    name = next(name for name in loaded.vm_module.function_names if "$" not in name and name[:2] != "__")
    return loaded[name], sum(os.times()[2:4]) - before


def is_right(entry: Any, feed: dict[str, Any], want: Any, error: float) -> bool:
    results = entry(*feed.values())
    got = (results[0] if isinstance(results, tuple) else results).to_host()
    return got.shape == want.shape and bool(np.linalg.norm(got - want) <= error * np.linalg.norm(want))


def compare(model: Model, path: Path, folder: Path) -> None:
    opset = next(entry.version for entry in onnx.load(path).opset_import if not entry.domain)
    upgrade = [f"--opset-version={OPSET}"] if opset < OPSET else []
    try:
        theirs, their_seconds = compiled(
            [*stock(path, folder / "stock.mlir"), *upgrade], folder / "stock.mlir"
        )
    except CalledProcessError as failure:
        return print(f"{model.title}: the stock route stops in {Path(failure.cmd[0]).name}", flush=True)
    entry, seconds = compiled(ours(path, folder / "ours.mlir"), folder / "ours.mlir")
    show(f"{model.title}, compiling", seconds, their_seconds)
    original = peer(path)
    for phase, feed in zip(model.timed, model.feeds_for(original)):
        work, want = f"{model.title}, {phase or 'a call'}", original.run(None, feed)[0]
        assert is_right(entry, feed, want, model.error), work
        if is_right(theirs, feed, want, model.error):
            show(work, *fastest(*(partial(call, *feed.values()) for call in (entry, theirs))))
        else:
            print(f"{work}: the stock route is wrong", flush=True)
    return None


def main(names: list[str]) -> None:
    for name in names or [*SMALL, *(name for name in MODELS if MODELS[name].path.exists())]:
        with tempfile.TemporaryDirectory() as folder:
            if name in SMALL:
                onnx.save(parse(SMALL[name][0]), path := Path(folder, "model.onnx"))
                compare(Model(name, name, lambda _, name=name: [SMALL[name][1]]), path, Path(folder))
            else:
                compare(MODELS[name], MODELS[name].path, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
