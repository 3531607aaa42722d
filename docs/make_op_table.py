"""`python docs/make_op_table.py` writes the table of docs/ops.md from the registry of decompositions."""

from pathlib import Path

from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.framework.library import members

PAGE = Path(__file__).with_name("ops.md")
HEADER = "| Name for `--skip` | Ops | Why |\n| --- | --- | --- |\n"


def page() -> str:
    rows: dict[tuple[str, str], set[str]] = {}
    for each, decomposition in [(one, found) for one in sets.ALL for found in members([one])]:
        why = decomposition.because + (f" ({each.scope})" if each.scope else "")
        ops = (op.removeprefix("onnx.").replace("com.microsoft.", "ms.") for op in decomposition.ops)
        rows.setdefault((decomposition.name, why), set()).update(ops)
    lines = [
        f"| `{name}` | {', '.join(sorted(ops))} | {why} |\n" for (name, why), ops in sorted(rows.items())
    ]
    return PAGE.read_text().partition(HEADER)[0] + HEADER + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
