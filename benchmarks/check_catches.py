"""How many wrong models `--check` catches with inputs of its own, and how many right ones it rejects.

    python benchmarks/check_catches.py FOLDER [-k WORD] [--right]

Each .onnx or .onnxtxt file in FOLDER is compiled with the fixes of its ops switched off, and then checked. With
`--right` nothing is switched off, so every mismatch is a false alarm or a defect that is not mended.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from torch_mlir_fixup.compiler import check_module, compile_model
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.decompositions.sets import GUARDS, IREE_FIRST, IREE_LAST, MICROSOFT, STANDARD
from torch_mlir_fixup.errors import FixupError

_GUARDS = sorted({guard.name for guard in members([GUARDS])})
_FIXES = sorted({fix.name for fix in members([STANDARD, IREE_FIRST, IREE_LAST])})
_FOREIGN = sorted({fix.name for fix in members([MICROSOFT])})
# A model may not compile without one of these, or be right without it, so they are tried in turn.
_SWITCHED_OFF = [
    [*_GUARDS, "widen-halves"],
    [*_GUARDS, "widen-halves", *_FIXES],
    [*_GUARDS, "widen-halves", *_FIXES, *_FOREIGN, "host-sizes"],
]


def outcome(model: Path, attempts: list[list[str]], module: Path) -> tuple[str, str]:
    found, seen = ("does not compile", ""), set()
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
        found = "passes", ""
    return found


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
