"""Cases that onnxruntime runs, but whose results say nothing about ours."""

import numpy as np


def has_undefined_contents(case):
    """onnxruntime leaves these results, or parts of them, as it found the memory, or in any order."""
    if case.op in ("Cast", "CastLike"):
        return case.attrs.get("saturate", 1) != 1
    if case.op in ("MatMulInteger", "QLinearMatMul"):
        return case.operands[0].shape[-1:] == (0,)
    if case.op in ("Concat", "ConcatFromSequence"):
        parts = case.operands if case.op == "Concat" else case.operands[0]
        return _has_misfit_that_takes_room(parts, case.attrs["axis"], case.attrs.get("new_axis"))
    if case.op == "TopK":
        return case.attrs.get("sorted", 1) != 1
    if case.op == "GridSample":
        return not np.isfinite(case.operands[1]).all()
    return False


def _has_misfit_that_takes_room(parts, axis, stacks):
    """An empty part is not copied, but its length along the axis still counts."""
    if stacks:
        return len({part.shape for part in parts}) > 1
    taking_room = [part for part in parts if -part.ndim <= axis < part.ndim and part.shape[axis]]
    return any(part.size for part in parts) and any(not part.size for part in taking_room)
