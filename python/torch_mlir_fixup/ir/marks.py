"""What a pass leaves on an If for the patterns. Only the patterns of the same release read these."""

from __future__ import annotations

from torch_mlir_fixup.ir.graph import Node

# "then", "else", or "both". Any of them also says that the types around the If are true.
KEEP = "fixup.keep"
BOTH = "both"
# The message of the run-time check that the kept branch needs.
CHECK = "fixup.check"
MARKS = (KEEP, CHECK)


def set_marks(node: Node, keep: str, check: str | None = None) -> None:
    # On an ONNX node, a leading dot tells an attribute that is not ONNX's.
    prefix = "." if node.is_onnx else ""
    node.attrs[prefix + KEEP] = keep
    if check is not None:
        node.attrs[prefix + CHECK] = check
