"""Our part of `--help`, from the stage table."""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.stages import FLAGS, STAGES

# How the options that take NAME=VALUE are spelled on a command line.
PAIRS = {
    "input_shapes": "input-shape",
    "dims": "dim",
    "input_values": "input-value",
    "sequence_lengths": "sequence-length",
}
_INTRODUCTION = """\
torch-mlir-fixup-opt is torch-mlir-opt with these passes, which mix in order with the native ones and also
work inside --pass-pipeline. Options are written as for native passes: --FLAG="strict dim=N=1".

  --load FILE.py             Your own decompositions and patterns. Alone, it runs the patterns
  --skip NAME                Leave out a decomposition or workaround
"""
_STAGES = """
--mlir-print-ir-*, --mlir-timing, --mlir-pass-statistics, --dump-pass-pipeline and the reproducers show each
stage of our pipelines. --mlir-print-ir-before and -after take the names above, and these stages:
"""


def spelled(option: str) -> str:
    return "optional" if option == "optionals" else PAIRS.get(option, option.replace("_", "-"))


def help_text() -> str:
    lines = [_INTRODUCTION]
    for name, flag in FLAGS.items():
        options = f" (options: {', '.join(map(spelled, flag.options))})" if flag.options else ""
        lines.append(f"  --{name:<24} {flag.help}{options}")
    lines.append(_STAGES)
    lines += [f"  {stage.pass_name:<26} {stage.help}" for stage in STAGES.values() if not stage.has_flag]
    return "\n".join(lines) + "\n"
