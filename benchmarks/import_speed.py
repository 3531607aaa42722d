"""`python benchmarks/import_speed.py [MODEL.onnx ...]`: us against `torch-mlir-import-onnx`."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BIN, Cost, best_of, ours, stock

AFTER_START_UP = """
import os, resource, time
from torch_mlir_fixup import onnx_io
from torch_mlir_fixup.compiler import job
from torch_mlir_fixup.tools import command, fixup

def now():
    return time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

start, leave = now(), os._exit
os._exit = lambda status: (print(*(b - a for a, b in zip(start, now())), flush=True), leave(status))
fixup.script()
"""


def show(work: str, cost: Cost, baseline: Cost) -> None:
    time, memory = (a / b for a, b in zip(cost, baseline))
    print(
        f"{work}: time {time:.2f}x ({cost.seconds:.2f} s / {baseline.seconds:.2f} s), "
        f"memory {memory:.2f}x ({cost.megabytes:.0f} MB / {baseline.megabytes:.0f} MB)",
        flush=True,
    )


def after_start_up(model: Path, output: Path) -> Cost:
    """Measured inside the process, because start-up varies by more than a small model takes."""
    return Cost(
        *map(
            float,
            subprocess.check_output(
                [sys.executable, "-c", AFTER_START_UP, model, "-q", "-o", output]
            ).split(),
        )
    )


def main(folder: Path, models: list[Path]) -> None:
    # An installed wheel has its byte code, and an editable install may not.
    for root in ("python", "passes", "tools"):
        compileall.compile_dir(Path(__file__).parents[1] / root, quiet=1)
    # In a process of its own, because a child inherits its parent's peak memory.
    subprocess.run([sys.executable, Path(__file__).with_name("make_models.py"), folder], check=True)
    text, tiny = folder / "out.mlir", folder / "straight1.onnx"
    for model in models:
        show(model.stem, *best_of(15, ours(model, text), stock(model, text)))
    heavy, bytecode = folder / "heavy.onnx", folder / "out.mlirbc"
    show("500 MB of weights", *best_of(1, ours(heavy, bytecode), stock(heavy, bytecode)))
    [stock_tiny] = best_of(5, stock(tiny, text))
    native_only = [BIN / "torch-mlir-fixup-opt", "--canonicalize", text]
    for label, command in (
        ("torch-mlir-fixup --help", [BIN / "torch-mlir-fixup", "--help"]),
        ("torch-mlir-fixup-opt --help", [BIN / "torch-mlir-fixup-opt", "--help"]),
        ("torch-mlir-fixup-opt --canonicalize", native_only),
    ):
        show(f"{label} against stock on a tiny model", best_of(5, command)[0], stock_tiny)
    for kind, size in (("squeezes", 2000), ("straight", 10_000)):
        small, large = (folder / f"{kind}{count}.onnx" for count in (size, 10 * size))
        work = [min(after_start_up(model, text) for _ in range(2)) for model in (large, small)]
        show(f"{large.stem} against {small.stem}, less start-up", *work)
    long = folder / "straight100000.onnx"
    show(f"{long.stem} against stock", *best_of(2, ours(long, text), stock(long, text)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), list(map(Path, sys.argv[1:])))
