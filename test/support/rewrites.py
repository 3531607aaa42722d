"""Rewrites that a user might load."""

from pathlib import Path


def wrong_rewrite(op, operands, body):
    """A file for --load that replaces `op` by something else."""
    Path("wrong.py").write_text(
        "from torch_mlir_fixup.decompositions import decomposes, op\n"
        f"@decomposes({op!r}, because='a test')\n"
        f"def wrong({operands}):\n    return {body}\n"
    )
    return "--load", "wrong.py"
