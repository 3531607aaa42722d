"""`python docs/make_tables.py` writes the ends of ops.md and passes.md from the decompositions and stages."""

from pathlib import Path

from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.passes.framework.stages import FLAGS, PIPELINE, STAGES

FOLDER = Path(__file__).parent
MARK = "<!-- make_tables.py writes the rest. -->\n"


def ops() -> str:
    rows: dict[tuple[str, str], set[str]] = {}
    for each, decomposition in [(one, found) for one in sets.ALL for found in members([one])]:
        why = decomposition.because + (f" ({each.scope})" if each.scope else "")
        names = (op.removeprefix("onnx.").replace("com.microsoft.", "ms.") for op in decomposition.ops)
        rows.setdefault((decomposition.name, why), set()).update(names)
    lines = [
        f"| `{name}` | {', '.join(sorted(ops))} | {why} |\n" for (name, why), ops in sorted(rows.items())
    ]
    return "\n| Name for `--skip` | Ops | Why |\n| --- | --- | --- |\n" + "".join(lines)


def passes() -> str:
    text, order = "\n## The pipeline\n\n", []
    for number, phase in enumerate(FLAGS[PIPELINE].phases, 1):
        order += phase.stages.split()
        notes = ["only with loops"] * bool(phase.only_with) + ["until none finds work"] * phase.repeats
        notes += ["with the run-time checks"] * phase.has_guards
        names = ", ".join(f"`{name}`" for name in phase.stages.split())
        text += f"{number}. {names}{' (' + ', '.join(notes) + ')' if notes else ''}\n"
    text += "\n## The stages\n\n"
    text += "| Stage | What it does | Has a flag | `--skip` takes it |\n| --- | --- | --- | --- |\n"
    for stage in (STAGES[name] for name in dict.fromkeys([*order, *STAGES])):
        what = stage.help + ("" if stage.name in order else ". Not in the pipeline")
        text += f"| `{stage.name}` | {what} | {'yes' * stage.has_flag} | {'yes' * stage.can_be_skipped} |\n"
    return text


def pages() -> dict[Path, str]:
    tables = {FOLDER / "ops.md": ops(), FOLDER / "passes.md": passes()}
    return {path: path.read_text().partition(MARK)[0] + MARK + table for path, table in tables.items()}


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page)
