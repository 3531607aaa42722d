"""Forms that onnxruntime runs, and on which we are known to differ. docs/ops.md lists them."""

from fuzz_ops.case import CONSTANT


def is_known_gap(case, forms):
    is_static = [form in (CONSTANT, ()) for form in forms]
    if case.op in ("Concat", "ConcatFromSequence"):
        parts = case.operands if case.op == "Concat" else case.operands[0]
        axis = case.attrs["axis"]
        others = {tuple(s for i, s in enumerate(p.shape) if axis not in (i, i - p.ndim)) for p in parts}
        misfits = len(others) > 1 or len({part.ndim for part in parts}) > 1
        return misfits and not (all(is_static) and any(part.size for part in parts))
    if case.op == "SplitToSequence" and len(case.operands) > 1:
        return case.operands[1].size == 0 and not is_static[1]
    if case.op == "Attention" and len(case.operands) > 3 and case.operands[3] is not None:
        query, mask = case.operands[0], case.operands[3]
        return mask.ndim > 1 and query.shape[-2] == 1 != mask.shape[-2] and not is_static[3]
    if case.op == "MeanVarianceNormalization":
        return case.opset < 13 and case.operands[0].dtype == "float16"
    return False
