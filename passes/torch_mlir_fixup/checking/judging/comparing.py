"""Compares one output of the result with that of the original."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.checking.running.runners import with_sign_of
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Function, Value
from torch_mlir_fixup.ir.types import TensorType

# Relative. A tenth of it is the absolute tolerance for outputs of about 1 or less.
_TOLERANCES: dict[str | None, float] = {"bf16": 5e-2, "f16": 2e-2, "f32": 1e-3, "f64": 1e-9}
# Floats and quantised values. Wider integers count or index something, and have no tolerance.
_MEASURES = (*_TOLERANCES, "si8", "ui8")
_EXACT_OPS = ("onnx.Constant", "onnx.Identity", "torch.vtensor.literal")


@dataclass(frozen=True)
class Difference:
    # None where types or shapes differ, so that no elements were compared.
    largest: float | None
    # What is wrong, to follow the output's name.
    problem: str | None
    # As shares of the output's root mean square: the difference, and how far rounding moves the original.
    share: float = 0.0
    movement: float = 0.0


@dataclass(frozen=True)
class Tolerance:
    # For each element.
    relative: float
    # The user's, for the whole output. It replaces the other.
    share: float | None = None


def tolerances(function: Function, share: float | None) -> list[Tolerance]:
    """For each output, that of the coarsest float type in which a part of it is computed."""
    return [
        Tolerance(_tolerance(output), share if output.tensor.dtype in _MEASURES else None)
        for output in function.body.outputs
    ]


def tolerance_by_name(function: Function, name: str, wanted: Array, share: float | None) -> Tolerance:
    """For a value inside the function. One that a pass has renamed goes by its own type."""
    values = (value for node in function.body.nodes for value in node.results if value.name == name)
    value = next(values, None)
    relative = _tolerance(value) if value else _own_tolerance(wanted)
    return Tolerance(relative, share if FROM_NUMPY.get(wanted.dtype.name) in _MEASURES else None)


def _own_tolerance(array: Array) -> float:
    return _TOLERANCES.get(FROM_NUMPY.get(array.dtype.name), _TOLERANCES["f32"])


def _tolerance(output: Value) -> float:
    computed, seen, work = [output], {output}, [output]
    while work:
        if not (producer := work.pop().producer):
            continue
        for node in [producer, *(inner for block in producer.blocks for inner in block.walk())]:
            if node.kind not in _EXACT_OPS:
                computed += node.results
        fresh = set(producer.reads()) - seen
        seen |= fresh
        work += fresh
    dtypes = {value.type.dtype for value in computed if isinstance(value.type, TensorType)}
    return max((_TOLERANCES[dtype] for dtype in dtypes & _TOLERANCES.keys()), default=_TOLERANCES["f32"])


def compare(found: Array, wanted: Array, tolerance: Tolerance) -> Difference:
    found = with_sign_of(wanted, found)
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return Difference(
            None, f"is {found.dtype}{list(found.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        )
    gaps = gaps_between(found, wanted)
    largest = float(gaps.max(initial=0))
    # No output is small enough for a gap below this to count.
    if tolerance.share is None and largest <= tolerance.relative / 10:
        return Difference(largest, None)
    # An output that is all zeros has no size to take a share of.
    share = np.inf if np.isinf(largest) else root_mean_square(gaps) / (root_mean_square(wanted) or 1)
    if tolerance.share is not None:
        problem = f"differs by {percent(share)} of its root mean square"
        return Difference(largest, None if share <= tolerance.share else problem, share)
    is_close = (gaps <= allowed_gaps(wanted, tolerance.relative)).all()
    return Difference(largest, None if is_close else f"differs by {largest:.3g}", share)


def gaps_between(found: Array, wanted: Array) -> Array:
    """An infinity counts as the largest number, which may just have overflowed. A NaN is infinitely far."""
    if wanted.dtype.kind not in "fc":
        differs, gaps = found != wanted, np.zeros(wanted.shape)
        if wanted.dtype.kind in "iu":
            # As floats, large integers that differ could be equal.
            gaps[differs] = np.abs(found[differs].astype(object) - wanted[differs].astype(object))
        else:
            gaps[differs] = 1
        return gaps
    with np.errstate(all="ignore"):
        gaps = np.abs(np.subtract(found, wanted, dtype=np.result_type(wanted, np.float32)))
        if np.isfinite(gaps).all():
            return np.asarray(gaps)
        wide = np.result_type(wanted, np.float64)
        gaps = np.abs(np.nan_to_num(found).astype(wide) - np.nan_to_num(wanted).astype(wide))
    return np.where(np.isnan(found) != np.isnan(wanted), np.inf, gaps)


def allowed_gaps(wanted: Array, relative: float) -> Array:
    if wanted.dtype.kind not in "fc":
        return np.zeros(wanted.shape)
    magnitudes = np.abs(np.nan_to_num(wanted)).astype(np.float64)
    finite = magnitudes[np.isfinite(wanted)]
    # A sum of large terms that happens to be small is no more exact than its neighbours.
    typical = max(1.0, float(np.quantile(finite, 0.25, method="lower"))) if finite.size else 1.0
    return np.asarray(relative * magnitudes + relative * typical / 10)


def root_mean_square(array: Array) -> float:
    """Of the finite elements."""
    magnitudes = np.abs(array if array.dtype.kind == "c" else array.astype(np.float64))
    finite = magnitudes[np.isfinite(magnitudes)]
    largest = float(finite.max(initial=0))
    return largest * float(np.sqrt(np.mean(np.square(finite / largest)))) if largest else 0.0


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def why_empty(wanted: Array) -> str | None:
    """Why agreeing with this output says little, if so."""
    if not wanted.size:
        return "had no elements"
    if wanted.dtype.kind != "f":
        return None
    finite = wanted[np.isfinite(wanted)]
    if not finite.size:
        return "was all NaN or infinite"
    if np.abs(finite).max() <= _own_tolerance(wanted) / 10:
        return "was zero within the tolerance"
    return None
