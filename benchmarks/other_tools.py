"""`python benchmarks/other_tools.py PYTHON MODEL.onnx ...`: ONNX optimisers before the stock import.

PYTHON has onnxslim, onnxsim and onnxscript. The inputs of `NAME.onnx` are in `NAME.*.npz`. A model runs if
IREE gives onnxruntime's results for the original on all of them.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Command, once, ours, stock
from peers import peer

from torch_mlir_fixup.backends.iree.compiling import compile_module
from torch_mlir_fixup.backends.iree.flags import THIS_CPU
from torch_mlir_fixup.checking.running.runners import run_in_iree
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import parse_module
from torch_mlir_fixup.native import run_pipeline

SCRIPTS = {
    "onnxslim": "import onnxslim; result = onnxslim.slim(model)",
    "onnxsim": "import onnxsim; result = onnxsim.simplify(model)[0]",
    "onnxscript": "import onnxscript.optimizer; result = onnxscript.optimizer.optimize(model)",
}


def runs(model: Path, imported: Path) -> bool:
    session = peer(model)
    stored = map(np.load, sorted(model.parent.glob(f"{model.stem}.*.npz")))
    feeds = [{info.name: arrays[info.name] for info in session.get_inputs()} for arrays in stored]
    try:
        module = parse_module(run_pipeline(imported.read_bytes(), "torch-onnx-to-torch-backend-pipeline"))
        results = run_in_iree(compile_module(module, "torch", THIS_CPU, imported.parent).path, feeds)
    except FixupError:
        return False
    return all(
        not isinstance(got, str)
        and all(
            a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-4) for a, b in zip(got, session.run(None, feed))
        )
        for got, feed in zip(results, feeds)
    )


def steps(tool: str, python: str, model: Path, output: Path) -> list[Command]:
    if tool not in SCRIPTS:
        return [(stock if tool == "stock" else ours)(model, output)]
    script = (
        f"import onnx, sys; model = onnx.load(sys.argv[1]); {SCRIPTS[tool]}; onnx.save(result, sys.argv[2])"
    )
    optimised = output.with_suffix(".onnx")
    return [["timeout", "300", python, "-c", script, model, optimised], stock(optimised, output)]


def main(output: Path, python: str, models: list[Path]) -> None:
    for tool in ("torch-mlir-fixup", "stock", *SCRIPTS):
        seconds, running = [], []
        for model in models:
            try:
                seconds.append(sum(once(step).seconds for step in steps(tool, python, model, output)))
            except subprocess.CalledProcessError:
                continue
            running += [model.stem] * runs(model, output)
        imported = f"{len(seconds)} imported, in a median of {np.median(seconds):.2f} s"
        print(f"{tool}: {imported}; {len(running)} of {len(models)} run {running}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "out.mlir"), sys.argv[1], list(map(Path, sys.argv[2:])))
