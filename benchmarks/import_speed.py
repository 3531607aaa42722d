"""`python benchmarks/import_speed.py [MODEL.onnx ...]`: us against `torch-mlir-import-onnx`."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import BIN, Cost, best_of, ours, stock


def show(work: str, cost: Cost, baseline: Cost) -> None:
    time, memory = (a / b for a, b in zip(cost, baseline))
    print(
        f"{work}: time {time:.2f}x ({cost.seconds:.2f} s / {baseline.seconds:.2f} s), "
        f"memory {memory:.2f}x ({cost.megabytes:.0f} MB / {baseline.megabytes:.0f} MB)",
        flush=True,
    )


def main(folder: Path, models: list[Path]) -> None:
    # An installed wheel has its byte code, and an editable install may not.
    for root in ("python", "passes", "tools"):
        compileall.compile_dir(Path(__file__).parents[1] / root, quiet=1)
    # In a process of its own, because a child inherits its parent's peak memory.
    subprocess.run([sys.executable, Path(__file__).with_name("make_models.py"), folder], check=True)
    text, tiny = folder / "out.mlir", folder / "straight1.onnx"
    for model in models:
        show(model.stem, *best_of(7, ours(model, text), stock(model, text)))
    heavy, bytecode = folder / "heavy.onnx", folder / "out.mlirbc"
    show("500 MB of weights", *best_of(2, ours(heavy, bytecode), stock(heavy, bytecode)))
    start_up, stock_tiny = best_of(5, ours(tiny, text), stock(tiny, text))
    native_only = [BIN / "torch-mlir-fixup-opt", "--canonicalize", text]
    for label, command in (
        ("torch-mlir-fixup --help", [BIN / "torch-mlir-fixup", "--help"]),
        ("torch-mlir-fixup-opt --help", [BIN / "torch-mlir-fixup-opt", "--help"]),
        ("torch-mlir-fixup-opt --canonicalize", native_only),
    ):
        show(f"{label} against stock on a tiny model", best_of(5, command)[0], stock_tiny)
    for kind, size in (("squeezes", 500), ("straight", 10_000)):
        small, large = (folder / f"{kind}{count}.onnx" for count in (size, 10 * size))
        *costs, stock_large = best_of(3, ours(large, text), ours(small, text), stock(large, text))
        net = [Cost(*(a - b for a, b in zip(cost, start_up))) for cost in costs]
        show(f"{large.stem} against {small.stem}, less start-up", *net)
        show(f"{large.stem} against stock", costs[0], stock_large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), list(map(Path, sys.argv[1:])))
