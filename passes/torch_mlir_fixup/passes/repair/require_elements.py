"""Finds the dynamic dimensions of inputs that cannot be 0, because the model then fails.

A 0 in the target of a Reshape copies another size. So as long as a batch may be empty, the analysis loses
track of which sizes are equal, and every layer after it must be ready to broadcast.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.limits import MAX_SIZES_TRIED_EMPTY
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function = unit.function
    if unit.options.strict or not function.contains("onnx.Reshape") or function.types_are_true:
        return False
    unit.analyze()
    candidates = list(dict.fromkeys(_sizes_in_targets(unit)))[:MAX_SIZES_TRIED_EMPTY]
    for name, axis in candidates:
        if reason := _failure_when_empty(unit, name, axis):
            function.never_empty[name, axis] = reason
    if candidates:
        unit.forget_findings()
    return False


def _sizes_in_targets(unit: Unit) -> Iterator[tuple[str, int]]:
    for node in unit.function.body.walk():
        if node.kind == "onnx.Reshape" and not node.attrs.get("allowzero"):
            for item in node.operand(1).tensor.integers or ():
                yield from _input_sizes(item) if dims.bounds(item)[0] == 0 else ()


def _input_sizes(dim: Dim) -> Iterator[tuple[str, int]]:
    seen, work = set(), list(dims.symbols(dim))
    while work:
        if (symbol := work.pop()) in seen:
            continue
        seen.add(symbol)
        if symbol.origin and symbol.origin.axis is not None:
            yield symbol.origin.input, symbol.origin.axis
        work += [inner for argument in symbol.args for inner in dims.symbols(argument)]


def _failure_when_empty(unit: Unit, name: str, axis: int) -> str | None:
    arg = next(arg for arg in unit.function.body.args if arg.name == name)
    type = arg.type
    if not isinstance(type, TensorType) or type.shape is None:
        return None
    arg.type = replace(type, shape=(*type.shape[:axis], 0, *type.shape[axis + 1 :]))
    try:
        analyze(unit.function, last_resort=unit.library.result_facts, forgives=False)
    except Invalid as error:
        return error.node.label
    except FixupError:
        return None
    finally:
        arg.type = type
    return None
