"""Compares one output of the result with that of the original."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from torch_mlir_fixup.checking.runners import with_sign_of
from torch_mlir_fixup.facts.dtypes import FROM_NUMPY
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.ir.graph import Function, Value
from torch_mlir_fixup.ir.types import TensorType

# Relative. A tenth of it is the absolute tolerance for outputs of about 1 or less.
_TOLERANCES: dict[str | None, float] = {"bf16": 5e-2, "f16": 2e-2, "f32": 1e-3, "f64": 1e-9}
_EXACT_OPS = ("onnx.Constant", "onnx.Identity", "torch.vtensor.literal")


@dataclass(frozen=True)
class Difference:
    # None where types or shapes differ, so that no elements were compared.
    largest: float | None
    # What is wrong, to follow the output's name.
    problem: str | None


def tolerances(function: Function) -> list[float]:
    """For each output, that of the coarsest float type in which a part of it is computed."""
    return [_tolerance(output) for output in function.body.outputs]


def tolerance_by_name(function: Function, name: str, wanted: Array) -> float:
    """For a value inside the function. One that a pass has renamed goes by its own type."""
    values = (value for node in function.body.nodes for value in node.results if value.name == name)
    value = next(values, None)
    return _tolerance(value) if value else _own_tolerance(wanted)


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


def compare(found: Array, wanted: Array, tolerance: float) -> Difference:
    found = with_sign_of(wanted, found)
    if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
        return Difference(
            None, f"is {found.dtype}{list(found.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        )
    if wanted.dtype.kind in "fc":
        gaps, allowed = _float_gaps(found, wanted, tolerance)
        largest, is_close = float(gaps.max(initial=0)), bool((gaps <= allowed).all())
    else:
        differs = found != wanted
        is_close = not differs.any()
        largest = float(not is_close)
        if wanted.dtype.kind in "iu" and not is_close:
            # As floats, large integers that differ could be equal.
            largest = float(np.abs(found[differs].astype(object) - wanted[differs].astype(object)).max())
    return Difference(largest, None if is_close else f"differs by {largest:.3g}")


def _float_gaps(found: Array, wanted: Array, tolerance: float) -> tuple[Array, Array]:
    wide = np.result_type(wanted, np.float64)
    with np.errstate(all="ignore"):
        same = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
        gaps = np.abs(found.astype(wide) - wanted.astype(wide))
    gaps = np.where(same, 0, np.where(np.isnan(gaps), np.inf, gaps))
    magnitudes = np.where(np.isfinite(wanted), np.abs(wanted), 0).astype(np.float64)
    # A sum of large terms that happens to be small is no more exact than its neighbours.
    typical = max(1.0, float(np.quantile(magnitudes, 0.25, method="lower"))) if wanted.size else 1.0
    return gaps, tolerance * (magnitudes + typical / 10)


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
