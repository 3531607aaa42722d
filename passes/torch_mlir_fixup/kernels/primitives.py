"""The scalar ops of a formula, as code for a scalar or a vector."""

from __future__ import annotations

from collections.abc import Callable

from torch_mlir_fixup.ir.formulas import Term
from torch_mlir_fixup.kernels import functions
from torch_mlir_fixup.kernels.code import Value, select

# For floats, for signed integers and for unsigned ones.
_ARITHMETIC = {
    "add": ("addf", "addi", "addi"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "muli"),
    "and": ("", "andi", "andi"),
    "or": ("", "ori", "ori"),
    "xor": ("", "xori", "xori"),
}
_COMPARISONS = {
    "equal": ("cmpf oeq,", "cmpi eq,", "cmpi eq,"),
    "differs": ("cmpf une,", "cmpi ne,", "cmpi ne,"),
    "less": ("cmpf olt,", "cmpi slt,", "cmpi ult,"),
    "at_most": ("cmpf ole,", "cmpi sle,", "cmpi ule,"),
}
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "acos": functions.acos,
    "asin": functions.asin,
    "exp": functions.exp,
    "erf": functions.erf,
    "tanh": functions.tanh,
    "sigmoid": functions.sigmoid,
    "round": functions.nearest_whole,
    "floor": functions.floor,
}


def element_of(dtype: str) -> str:
    return dtype.replace("si", "i").replace("ui", "i")


def _kind(dtype: str) -> int:
    return 0 if dtype[0] == "f" else 1 if dtype[0] == "s" else 2


def apply(term: Term, operands: list[Value]) -> Value:
    """The operands have the same number of lanes."""
    op, first, code = term.op, operands[0], operands[0].code
    source = term.operands[0].dtype
    if op in _ARITHMETIC:
        result = code.op(
            f"arith.{_ARITHMETIC[op][_kind(source)]} {first}, {operands[1]} : {first.type}", first.type
        )
        return result.rounded() if op == "mul" and result.is_float else result
    if op in _COMPARISONS:
        return compare(op, source, *operands)
    if op == "div":
        return _quotient(first, operands[1], source)
    if op == "select":
        return select(*operands)
    if op == "cast":
        return cast(first, source, term.dtype)
    if op == "neg":
        return code.op(f"arith.negf {first} : {first.type}", first.type)
    return _FUNCTIONS[op](first) if op in _FUNCTIONS else first.apply(op)


def compare(op: str, dtype: str, a: Value, b: Value) -> Value:
    return a.code.op(f"arith.{_COMPARISONS[op][_kind(dtype)]} {a}, {b} : {a.type}", a.of_element("i1"))


def _quotient(a: Value, b: Value, dtype: str) -> Value:
    if a.is_float:
        return a / b
    # A lane past the end of a tensor holds 0. A check has seen to the others.
    divisor = select(b.equals(0), 1, b)
    return a.code.op(f"arith.div{'u' if dtype[0] == 'u' else 's'}i {a}, {divisor} : {a.type}", a.type)


def cast(value: Value, source: str, target: str) -> Value:
    element = element_of(target)
    if source == "f16":
        value, source = value.convert("extf", "f32"), "f32"
    if target == "i1":
        return value.differs(0)
    if target == "f16" and source[0] != "f":
        return cast(cast(value, source, "f32"), "f32", target)
    if source[0] == target[0] == "f":
        return value.convert("extf" if _bits(target) > _bits(source) else "truncf", element)
    if target[0] == "f":
        return value.convert("sitofp" if source[0] == "s" else "uitofp", element)
    if source[0] == "f":
        # As the processor does it: through the next wider signed integer.
        wide = "i32" if _bits(target) < 32 or target == "si32" else "i64"
        return value.convert("fptoui" if target == "ui64" else "fptosi", wide).convert("trunci", element)
    if _bits(target) < _bits(source):
        return value.convert("trunci", element)
    return value.convert("extsi" if source[0] == "s" else "extui", element)


def _bits(dtype: str) -> int:
    return int(dtype.lstrip("fsui"))
