"""Where compiled models differ from onnxruntime, and stay so. The manual has the same list."""

import re

import numpy as np
from onnx import helper

from fuzz_values.judging import FAILS, GIVES_A_RESULT, NON_FINITE
from fuzz_values.kinds import SUMMING

_ORDERING = """ArgMax ArgMin DynamicQuantizeLinear GlobalMaxPool Hardmax MaxPool MaxRoiPool NonMaxSuppression
    ReduceMax ReduceMin TopK Unique"""
_SPREADING = """DFT DeformConv GRU GridSample LRN LSTM LinearAttention LogSoftmax RNN Resize RoiAlign
    STFT SoftmaxCrossEntropyLoss"""
_TO_INTEGERS = "Cast CastLike OneHot Pow Shrink QuantizeLinear DynamicQuantizeLinear"
# How onnxruntime words its refusal of what the spec defines.
_LACKING = (
    "not defined for empty set",
    "zero effective input extent",
    "Unexpected mode of",
    "dimensions with B > 0",
    "must be a scalar or 1D tensor of size 1",
)


def known_difference(run, difference):
    """The entry of the list that covers it, or None."""
    if isinstance(run.wanted, str):
        if difference.startswith(GIVES_A_RESULT) and any(words in run.wanted for words in _LACKING):
            return "the spec's result, where onnxruntime lacks the form"
        if difference.startswith(GIVES_A_RESULT) and _may_change_nothing(run.wanted):
            return "no error for a -1 beside a 0, in a Reshape that changes nothing"
        return None
    if difference.startswith(FAILS):
        has_an_empty_input = any(not x.size for x in run.feed.values())
        is_padded_by_concat = not run.case and has_an_empty_input and "operands differ in size" in difference
        if is_padded_by_concat or (run.case and _is_overlooked(run.case, run.wanted)):
            return "an error for an invalid input that onnxruntime overlooks"
        return None
    return _known_value(run.case, difference) if run.case and difference.startswith("result") else None


def _may_change_nothing(error):
    found = re.search(r"size != 0 .*Input shape:{(.*?)}, requested shape:{(.*?)}", error)
    if not found:
        return False
    own, target = (sizes.split(",") for sizes in found.groups())
    return len(own) == len(target) and all(new in (old, "0", "-1") for old, new in zip(own, target))


def _is_overlooked(case, wanted):
    if case.op == "TopK":
        return case.operands[1].max() >= 2**32
    if case.op == "GatherND" and (count := case.attrs.get("batch_dims")):
        data, indices = case.operands
        return data.shape[:count] != indices.shape[:count] or not wanted[0].size
    if case.op == "RoiAlign":
        return 0 in case.operands[0].shape[2:]
    if case.op == "CausalConvWithState" and len(case.operands) == 4 and case.operands[3] is not None:
        x, weights, _, state = case.operands
        return state.shape != (*x.shape[:2], (weights.shape[-1] - 1) * case.attrs.get("dilation", 1))
    if case.op == "CenterCropPad":
        return case.operands[1].min() < 0
    if case.op == "RotaryEmbedding":
        return case.operands[0].shape[-1] % 2 == 1
    if case.op == "NonMaxSuppression":
        return any(x is not None and x.size != 1 for x in case.operands[2:])
    if case.op == "Squeeze" and len(case.operands) == 2:
        return len(set(case.operands[1] % case.operands[0].ndim)) < case.operands[1].size
    checks_indices = case.op.startswith(("Arg", "Cum", "Gather", "Scatter"))
    return checks_indices and not any(y.size for y in wanted)


def _known_value(case, difference):
    arrays = [case.operands[index] for index in case.tensor_positions]
    floats = [x for x in arrays if x.dtype.kind == "f"]
    has_nan, has_non_finite = (any(test(x).any() for x in floats) for test in (np.isnan, _is_non_finite))
    is_ordering = case.op in _ORDERING.split() or case.attrs.get("reduction") in (b"max", b"min")
    if has_nan and (is_ordering or (case.op == "Sign" and arrays[0].dtype == np.float16)):
        return "NaN in an op that orders elements"
    # Its state can overflow from finite operands.
    has_non_finite |= case.op == "LinearAttention" and NON_FINITE in difference
    if has_non_finite and (
        case.op in _SPREADING.split() or (case.op in SUMMING and NON_FINITE in difference)
    ):
        return "what an op that blends elements makes of an infinity or NaN"
    if case.op.startswith("Reduce") and not floats and _is_rounded_reduction(case.op, arrays[0]):
        return "an integer reduction that overflows, or takes a logarithm"
    if case.op == "Shrink" and arrays[0].dtype == np.float64:
        return "float64, where onnxruntime computes in float32"
    if case.op in _TO_INTEGERS.split() and _leaves_its_integers(case, arrays):
        return "a float or a power that its integer type cannot hold"
    return None


def _is_non_finite(x):
    return ~np.isfinite(x)


def _is_rounded_reduction(op, x):
    if op in ("ReduceMax", "ReduceMin"):
        return False
    sizes, limit = np.maximum(abs(x.astype(float)), 1), min(np.iinfo(x.dtype).max, 2**53)
    with np.errstate(over="ignore"):
        bound = sizes.prod() if op == "ReduceProd" else (sizes * sizes).sum()
    return "Log" in op or bound > limit


def _leaves_its_integers(case, arrays):
    exact = arrays[0].astype(float)
    if case.op.endswith("QuantizeLinear"):
        return any(_is_non_finite(x).any() or (x is not arrays[0] and not x.all()) for x in arrays[:2])
    if case.op == "OneHot":
        return not all((abs(x.astype(float)) < 2**63).all() for x in arrays[:2])
    dtype = arrays[-1 if case.op == "CastLike" else 0].dtype
    if case.op == "Cast":
        dtype = helper.tensor_dtype_to_np_dtype(case.attrs["to"])
    if dtype.kind not in "iu" or (case.op.startswith("Cast") and arrays[0].dtype.kind != "f"):
        return False
    with np.errstate(all="ignore"):
        exact = exact ** arrays[1].astype(float) if case.op == "Pow" else exact
    margin = abs(case.attrs.get("bias", 0))
    limits, whole = np.iinfo(dtype), 2**24 if case.op == "Shrink" else 2**53
    return not (
        (exact - margin >= max(limits.min, -whole)) & (exact + margin <= min(limits.max, whole))
    ).all()
