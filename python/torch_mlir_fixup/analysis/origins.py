"""Traces a condition back to the inputs, and finds the assumption that would decide it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.dims import Dim, Expr, Origin, Symbol
from torch_mlir_fixup.facts.knowledge import Knowledge
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.ir.control import branch_name
from torch_mlir_fixup.ir.graph import Function, Value
from torch_mlir_fixup.ir.types import BOOL, TensorType

_COMMON_SIZES = [*range(1, 9), *(base << shift for shift in range(2, 13) for base in (4, 5, 6, 7))]


@dataclass(frozen=True)
class Choice:
    """Fixing `origin` at `value` makes the condition `outcome`."""

    origin: Origin
    value: int
    outcome: bool


def _expressions(dim: Dim, seen: set[Symbol]) -> Iterator[Dim]:
    yield dim
    for symbol in dims.symbols(dim):
        if symbol not in seen:
            seen.add(symbol)
            for arg in symbol.args:
                yield from _expressions(arg, seen)


def _input_symbols(condition: Dim) -> tuple[list[Symbol], list[int]]:
    """The symbols of the signature in a condition, and the numbers that they are compared with."""
    seen: set[Symbol] = set()
    offsets = [abs(part.offset) for part in _expressions(condition, seen) if isinstance(part, Expr)]
    numbers = [offset + step for offset in offsets for step in (0, 1, -1) if offset + step > 0]
    return sorted(symbol for symbol in seen if symbol.origin), numbers


def choices(condition: Dim) -> list[Choice]:
    """For each size or value of an input that decides the condition alone, a way to each outcome."""
    symbols, numbers = _input_symbols(condition)
    found: dict[tuple[Symbol, bool], Choice] = {}
    for symbol in symbols:
        assert symbol.origin
        for value in dict.fromkeys([*numbers[:64], *_COMMON_SIZES, 0]):
            if symbol.bounds[0] <= value <= symbol.bounds[1]:
                knowledge = Knowledge()
                knowledge.restrict(dims.of_symbol(symbol), value, value)
                if (outcome := knowledge.truth(condition)) is not None:
                    found.setdefault((symbol, outcome), Choice(symbol.origin, value, outcome))
    return list(found.values())


def upstream_inputs(function: Function, value: Value) -> list[Value]:
    seen, work = {value}, [value]
    while work:
        if producer := work.pop().producer:
            fresh = set(producer.reads()) - seen
            seen |= fresh
            work += fresh
    return [arg for arg in function.body.args if arg in seen]


def describe_origin(origin: Origin) -> str:
    if origin.axis is None:
        return f"the value of input '{origin.input}'"
    name = f" ('{origin.dim_name}')" if origin.dim_name else ""
    return f"size {origin.axis}{name} of input '{origin.input}'"


def describe_source(function: Function, condition: Value) -> str:
    parts = [
        describe_origin(s.origin) for s in _input_symbols(single_integer(condition.fact) or 0)[0] if s.origin
    ]
    parts = parts or [f"input '{arg.name}'" for arg in upstream_inputs(function, condition)]
    made_by = f"{condition.producer.label}, which depends on " if condition.producer else ""
    return made_by + (" and ".join(parts[:4]) or "values computed at run time")


def _flag(option: str, name: str, value: object) -> str:
    return f"{option} {shlex.quote(f'{name}={value}')}"


def _shape_flag(arg: Value, sizes: dict[int, int]) -> str:
    assert isinstance(arg.type, TensorType)
    shape = [
        sizes.get(axis, size if isinstance(size, int) else "?")
        for axis, size in enumerate(arg.type.shape or ())
    ]
    return _flag("--input-shape", arg.name, ",".join(map(str, shape)))


def flag_for(function: Function, choice: Choice) -> str:
    origin = choice.origin
    arg = next(arg for arg in function.body.args if arg.name == origin.input)
    if origin.dim_name:
        return _flag("--dim", origin.dim_name, choice.value)
    if origin.axis is not None:
        return _shape_flag(arg, {origin.axis: choice.value})
    is_bool = arg.type == BOOL or getattr(arg.type, "dtype", None) == "i1"
    return _flag("--input-value", arg.name, str(bool(choice.value)).lower() if is_bool else choice.value)


def sizing_flags(function: Function, value: Value) -> list[str]:
    """Flags that fix every open size of the inputs that `value` depends on, at an example size."""
    flags = []
    for arg in upstream_inputs(function, value):
        if isinstance(arg.type, TensorType) and not arg.type.is_static:
            open_axes = [axis for axis, size in enumerate(arg.type.shape or ()) if not isinstance(size, int)]
            if open_axes:
                flags.append(_shape_flag(arg, dict.fromkeys(open_axes, 2)))
            else:
                flags.append(_flag("--input-shape", arg.name, "?,?"))
    return flags


def way_out(function: Function, condition: Value, wanted: bool | None = None, is_branch: bool = True) -> str:
    """Advice that ends a refusal: what would decide the condition, if possible as `wanted`."""
    known = single_integer(condition.fact)
    options = [c for c in choices(0 if known is None else known) if wanted in (None, c.outcome)]
    if options:
        sides = (
            flag_for(function, c) + f" (takes the {branch_name(c.outcome)} branch)" * is_branch
            for c in options[:4]
        )
        return "decide it with " + " or ".join(sides)
    symbolic = known is not None and _input_symbols(known)[0]
    if (flags := sizing_flags(function, condition)) and symbolic:
        return f"decide it by fixing sizes, such as {' '.join(flags[:4])}"
    frozen = " ".join(
        _flag("--input-value", arg.name, "VALUE") for arg in upstream_inputs(function, condition)[:4]
    )
    sized = f"fix sizes, such as {' '.join(flags[:4])}; or " if flags else ""
    return f"{sized}freeze the data it depends on with {frozen or '--input-value'}; or change the model"
