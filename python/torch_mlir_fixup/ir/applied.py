"""What makes a second run harmless: `fixup.applied` names the passes that are done with a function or op.

Most passes need no mark, since they find nothing to do in their own result.
"""

from __future__ import annotations

from torch_mlir_fixup.ir.graph import Function, Node

ATTRIBUTE = "fixup.applied"
DECOMPOSE, FOLD, GUARDS, HOST_SIZES = "decompose", "fold-constants", "guards", "host-sizes"
# Once sizes are torch integers, an analysis cannot tell which are equal, and learns other things.
_ENDED_BY = {DECOMPOSE: HOST_SIZES, FOLD: HOST_SIZES, GUARDS: HOST_SIZES}
# On an ONNX node, a leading dot tells an attribute that is not ONNX's.
_ON_A_NODE = f".{ATTRIBUTE}"
# The releases up to a9e0cb5 mark an op for `decompose` with this.
_RELEASED_MARK = ".fixup.final"


def mark(name: str, holder: Function | Node) -> None:
    flag = f"fixup-{name}"
    if isinstance(holder, Node):
        holder.attrs[_ON_A_NODE] = flag
    elif flag not in holder.applied:
        holder.applied += (flag,)


def has_run(name: str, holder: Function | Node) -> bool:
    if isinstance(holder, Node):
        is_marked = holder.attrs.get(_ON_A_NODE) == f"fixup-{name}"
        return is_marked or (name == DECOMPOSE and _RELEASED_MARK in holder.attrs)
    return f"fixup-{name}" in holder.applied or (name in _ENDED_BY and has_run(_ENDED_BY[name], holder))
