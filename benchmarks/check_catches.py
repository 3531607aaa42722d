"""How many wrong models `--check` catches with inputs of its own, and how many right ones it rejects.

    python benchmarks/check_catches.py FOLDER [-k WORD] [--right]

FOLDER holds cases like test/e2e/cases: NAME.json with feeds, beside NAME.onnx or NAME.onnxtxt. Each model is
compiled with ever more fixes switched off, until `--check` finds a mismatch. It has missed one if it passes a
module that is wrong on the case's own feeds, which it never sees. `--right` switches nothing off.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from torch_mlir_fixup.checking.judging.comparing import Tolerance, compare
from torch_mlir_fixup.checking.running.runners import Crash, Feed, open_session, run_in_iree, try_run
from torch_mlir_fixup.compiler import check_module, compile_model
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.decompositions.sets import GUARDS, IREE_FIRST, IREE_LAST, MICROSOFT, SPEED, STANDARD
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.onnx_io.loading import load_model

_GUARDS = sorted({guard.name for guard in members([GUARDS])})
_FIXES = sorted({fix.name for fix in members([STANDARD, IREE_FIRST, IREE_LAST, SPEED])})
_FOREIGN = sorted({fix.name for fix in members([MICROSOFT])})
# A model may not compile without one of these, or be right without it, so they are tried in turn.
_SWITCHED_OFF = [
    [*_GUARDS, "widen-halves"],
    [*_GUARDS, "widen-halves", *_FIXES],
    [*_GUARDS, "widen-halves", *_FIXES, *_FOREIGN, "host-sizes"],
]


def feeds_of(case: Path, model: onnx.ModelProto) -> list[Feed]:
    rng, feeds = np.random.default_rng(0), []
    for entry in json.loads(case.read_text())["feeds"] if case.exists() else []:
        feed = dict(np.load(case.with_name(entry["npz"]))) if "npz" in entry else {}
        for info in (info for info in model.graph.input if info.name in entry):
            given = entry[info.name]
            values = given["value"] if "value" in given else rng.standard_normal(given["shape"])
            values = np.full_like(values, given["fill"]) if "fill" in given else values
            feed[info.name] = np.array(
                values, onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            )
        feeds.append({info.name: feed[info.name] for info in model.graph.input if info.name in feed})
    return feeds


def is_wrong_on_its_feeds(path: Path, module: Path) -> bool:
    model = load_model(path)
    feeds, original = (
        feeds_of(path.with_suffix(".json"), model),
        open_session(model.SerializeToString(), path.parent),
    )
    for feed, found in zip(feeds, run_in_iree(module, feeds)):
        wanted = try_run(original, feed)
        if isinstance(found, str) or isinstance(wanted, str):
            if isinstance(found, Crash) or isinstance(found, str) != isinstance(wanted, str):
                return True
        elif any(
            compare(a, b, Tolerance(2e-2 if b.itemsize == 2 else 1e-3)).problem for a, b in zip(found, wanted)
        ):
            return True
    return False


def outcome(model: Path, attempts: list[list[str]], module: Path) -> tuple[str, str]:
    kind, seen = "does not compile", set()
    for skip in attempts:
        try:
            with compile_model(model, skip=skip) as compiled:
                compiled.save(module)
        except FixupError:
            continue
        if module.read_bytes() in seen:
            continue
        seen.add(module.read_bytes())
        try:
            check_module(model, module)
        except FixupError as error:
            message = str(error).splitlines()[0]
            return ("mismatch" if "found a mismatch" in message else "not compared"), message
        if is_wrong_on_its_feeds(model, module):
            return "missed", ""
        kind = "right"
    return kind, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("-k", action="append", default=[], metavar="WORD", help="only names that hold this")
    parser.add_argument("--right", action="store_true", help="switch nothing off")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for model in sorted([*args.folder.glob("*.onnx"), *args.folder.glob("*.onnxtxt")]):
        if not args.k or any(word in model.stem for word in args.k):
            with tempfile.TemporaryDirectory() as folder:
                kind, why = outcome(model, [[]] if args.right else _SWITCHED_OFF, Path(folder, "model.vmfb"))
            counts[kind] += 1
            print(model.stem, kind, why.partition(": ")[2][:240], sep="\t", flush=True)
    print(", ".join(f"{kind}: {count}" for kind, count in counts.most_common()))


if __name__ == "__main__":
    main()
