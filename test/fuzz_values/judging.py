"""Whether a compiled run equals onnxruntime's."""

import numpy as np

from fuzz_values.kinds import SUMMING
from torch_mlir_fixup.checking.running.runners import Crash, with_sign_of

FAILS, GIVES_A_RESULT, NON_FINITE = "fails", "gives a result", "differs only in which non-finite value it has"
# By the bytes of a float: the relative error, and the absolute one of functions that cancel near 0.
_TOLERANCES = {2: (4e-3, 1e-3), 4: (2e-5, 1e-6), 8: (1e-13, 1e-15)}
_SLACK_OF_SUMS = 10


def difference(run, found):
    """What differs, or None."""
    if isinstance(found, Crash):
        return f"crashes: {found}"
    if isinstance(run.wanted, str):
        return None if isinstance(found, str) else f"{GIVES_A_RESULT}, for: {run.wanted[-170:]}"
    if isinstance(found, str):
        return f"{FAILS}: {found}"
    minor = None
    for index, (got, wanted) in enumerate(zip(found, run.wanted, strict=True)):
        got = with_sign_of(wanted, got)
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {index} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        differs = ~_agrees(got, wanted, run)
        wrong = np.flatnonzero(differs & (np.isfinite(got) | np.isfinite(wanted)))
        if wrong.size:
            at = wrong[0]
            given = [x.flat[at].item() for x in run.feed.values() if x.shape == wanted.shape]
            return f"result {index} holds {got.flat[at]}, not {wanted.flat[at]}, at {at} beside {given}"
        if differs.any():
            minor = f"result {index} {NON_FINITE}"
    return minor


def _agrees(got, wanted, run):
    if wanted.dtype.kind != "f":
        return got == wanted
    floats = [x for x in (wanted, *run.feed.values()) if x.dtype.kind == "f"]
    relative, absolute = _TOLERANCES[min(x.itemsize for x in floats)]
    if run.case and "stash_type" in run.case.schema.attributes:
        relative = max(relative, _TOLERANCES[4][0])
    if run.case and run.case.op in SUMMING:
        largest = max(float(abs(x[np.isfinite(x)]).max(initial=1)) for x in floats)
        absolute = min(relative * _SLACK_OF_SUMS, 0.01) * largest
    with np.errstate(all="ignore"):
        return np.isclose(got.astype(float), wanted.astype(float), relative, absolute, equal_nan=True)
