"""`--check`: runs the original and the result on the same inputs, and compares them."""

from __future__ import annotations

import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.tools.check.feeds import Feed, generate_feeds, read_feed
from torch_mlir_fixup.tools.check.original import Original
from torch_mlir_fixup.tools.check.runners import (
    Outputs,
    RunFailure,
    run_in_iree,
    run_with_coverage,
    with_sign_of,
)
from torch_mlir_fixup.tools.extras import need
from torch_mlir_fixup.tools.source import Source


@dataclass
class Outcome:
    lines: list[str] = field(default_factory=list)
    failure: str | None = None


class Checker:
    def __init__(self, input_files: list[Path], uses_iree: bool) -> None:
        need("--check", "check", "onnxruntime", *(["iree", "iree.compiler", "iree.runtime"] * uses_iree))
        self._given = {path: read_feed(path) for path in input_files}

    def run(self, source: Source, repaired: Program, compiled: Path | None) -> Outcome:
        """Without a compiled module, the repaired model runs in onnxruntime."""
        with tempfile.TemporaryDirectory() as folder:
            return self._run(source, repaired, compiled, Path(folder))

    def _run(self, source: Source, repaired: Program, compiled: Path | None, folder: Path) -> Outcome:
        [function] = repaired.functions
        (folder / "original.onnx").write_bytes(source.model.SerializeToString())
        original = Original(folder / "original.onnx", source.data_dir)
        frozen = {name: array for name, array in function.frozen.items() if array is not None}
        errors: list[RunFailure] = []

        def expect(feed: Feed) -> Outputs | None:
            outputs = original.run(frozen | feed)
            if isinstance(outputs, RunFailure):
                errors.append(outputs)
                return None
            return outputs

        with closing(original):
            if self._given:
                feeds = [_fitted(feed, function, path) for path, feed in self._given.items()]
                runs = [(feed, want) for feed in feeds if (want := expect(feed)) is not None]
            else:
                runs = generate_feeds(function, expect)
        if not runs:
            why = f" ({errors[-1]})" if errors else ""
            return Outcome(
                failure=f"--check compared nothing: the original ran on none of the inputs{why}; "
                "give inputs that it takes with --check-inputs FILE.npz"
            )
        feeds, wanted = [feed for feed, _ in runs], [want for _, want in runs]
        got, unreached = run_with_coverage(repaired, feeds, folder)
        if compiled:
            got = run_in_iree(compiled, feeds)
        outcome = _compare(function.output_names, feeds, got, wanted)
        outcome.lines.insert(0, f"check: {len(runs)} runs in {'IREE' if compiled else 'onnxruntime'}")
        if len(runs) < len(self._given):
            outcome.lines.append(f"  {len(self._given) - len(runs)} input files skipped: the original fails")
        outcome.lines += [f"  no input reached {branch}" for branch in unreached]
        return outcome


def _fitted(feed: Feed, function: Function, path: Path) -> Feed:
    fitted = {}
    for arg in function.body.args:
        if arg.name not in feed:
            raise FixupError(f"{path} has no array '{arg.name}'; it has: {', '.join(feed) or 'none'}")
        fitted[arg.name] = feed[arg.name]
        shape = arg.type.shape if isinstance(arg.type, TensorType) else None
        found = feed[arg.name].shape
        if shape is not None and (
            len(shape) != len(found) or any(isinstance(a, int) and a != b for a, b in zip(shape, found))
        ):
            raise FixupError(f"'{arg.name}' in {path} has shape {list(found)}, but must be {arg.type}")
    return fitted


def _compare(
    names: list[str], feeds: list[Feed], got: list[Outputs | RunFailure], wanted: list[Outputs]
) -> Outcome:
    largest = dict.fromkeys(names, 0.0)
    problems = []
    for feed, results, expected in zip(feeds, got, wanted):
        inputs = ", ".join(f"{k}={v.item() if v.size == 1 else list(v.shape)}" for k, v in feed.items())
        if isinstance(results, RunFailure):
            problems.append(f"the result fails for {inputs}: {results}")
            continue
        for name, found_array, b in zip(names, results, expected):
            a = with_sign_of(b, found_array)
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                found = f"{a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
                problems.append(f"output '{name}' is {found}, for {inputs}")
                continue
            difference, is_close = _difference(a, b)
            largest[name] = max(largest[name], difference)
            problems += [] if is_close else [f"output '{name}' differs by {difference:.3g}, for {inputs}"]
    lines = [f"  output '{name}': largest difference {value:.3g}" for name, value in largest.items()]
    return Outcome(lines, f"--check found a mismatch: {problems[0]}" if problems else None)


def _difference(a: Array, b: Array) -> tuple[float, bool]:
    if a.dtype.kind in "OUS":
        return float((a != b).any()), bool((a == b).all())
    x, y = a.astype(np.float64), b.astype(np.float64)
    same = (a == b) | (np.isnan(x) & np.isnan(y))
    with np.errstate(all="ignore"):
        gaps = np.where(same, 0, np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf))
    relative = 1e-3 if a.dtype.itemsize > 2 else 2e-2
    close = same if a.dtype.kind in "iub" else np.isclose(x, y, relative, relative / 10, equal_nan=True)
    return float(gaps.max(initial=0)), bool(close.all())
