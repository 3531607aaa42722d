"""Our part of `--help`, from the stage table."""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.stages import FLAGS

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

  --load FILE.py             Your own decompositions and patterns
  --skip NAME                Leave out a decomposition or workaround
"""


def spelled(option: str) -> str:
    return "optional" if option == "optionals" else PAIRS.get(option, option.replace("_", "-"))


def help_text() -> str:
    lines = [_INTRODUCTION]
    for name, flag in FLAGS.items():
        options = f" (options: {', '.join(map(spelled, flag.options))})" if flag.options else ""
        lines.append(f"  --{name:<24} {flag.help}{options}")
    return "\n".join(lines) + "\n"
