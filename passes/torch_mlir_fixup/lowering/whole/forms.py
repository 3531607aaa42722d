"""The torch ops that would stay in the host, each in the few ops that every `Dialect` has.

A scalar is a tensor of rank 0 here, so one form serves `add.int`, `add.Scalar` and `add.Tensor`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from torch_mlir_fixup.ir.control import literal_of
from torch_mlir_fixup.ir.effects import aten_name
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.lowering.whole.dialect import Dialect, NoForm, Shape, dtype_of, is_float, shape_of


@dataclass
class Op:
    """A torch op with one result of this type and shape. `operand` gives an operand in the target."""

    node: Node
    target: Dialect
    operand: Callable[[int], Value]
    dtype: str
    shape: Shape

    @property
    def name(self) -> str:
        return aten_name(self.node)

    def spread(self, index: int, dtype: str | None = None) -> Value:
        """An operand in the result's shape, and in its element type unless another is given."""
        return self.target.broadcast(
            self.target.convert(self.operand(index), dtype or self.dtype), self.shape
        )

    def require(self, holds: object, what: str) -> None:
        if not holds:
            raise NoForm(f"{self.node.label} has a form only {what}")

    def axis(self, index: int) -> int:
        axis = literal_of(self.node.operand(index))
        self.require(isinstance(axis, int), "along a constant axis")
        assert isinstance(axis, int)
        return axis % len(shape_of(self.operand(0)))


Form = Callable[[Op], Value]
FORMS: dict[str, Form] = {}


def _form(*names: str) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FORMS.update(dict.fromkeys(names, form))
        return form

    return register


@_form("Bool", "Int", "Float", "item", "IntImplicit", "FloatImplicit", "NumToTensor", "to")
def _converted(op: Op) -> Value:
    return op.target.reshape(op.target.convert(op.operand(0), op.dtype), op.shape)


@_form("view", "reshape", "unflatten")
def _reshaped(op: Op) -> Value:
    """The result's type tells the sizes that the op takes at run time."""
    op.require(dtype_of(op.operand(0)) == op.dtype, "within one element type")
    return op.target.reshape(op.operand(0), op.shape)


@_form("broadcast_to")
def _broadcast(op: Op) -> Value:
    return op.spread(0)


@_form("add", "sub", "rsub")
def _sum(op: Op) -> Value:
    op.require(op.dtype != "i1", "for numbers")
    a, b = op.spread(0), op.spread(1)
    if op.name == "rsub":
        a, b = b, a
    factor = op.node.optional_operand(2)
    if factor and literal_of(factor) != 1:
        b = op.target.binary("mul", b, op.spread(2))
    return op.target.binary(op.name.removeprefix("r"), a, b)


@_form("mul")
def _product(op: Op) -> Value:
    return op.target.binary("and" if op.dtype == "i1" else "mul", op.spread(0), op.spread(1))


@_form("neg")
def _negated(op: Op) -> Value:
    value = op.spread(0)
    return op.target.binary("mul", value, op.target.number(-1, value))


@_form("min", "max", "minimum", "maximum")
def _extreme(op: Op) -> Value:
    is_pair = op.name.endswith("imum") or op.node.op in ("torch.prim.min.int", "torch.prim.max.int")
    op.require(is_pair and op.dtype != "i1", "for two numbers")
    return op.target.binary(op.name[:3], op.spread(0), op.spread(1))


@_form("div")
def _quotient(op: Op) -> Value:
    """An integer result comes from ONNX's Div, which rounds towards zero."""
    op.require(len(op.node.operands) == 2, "without rounding")
    return op.target.binary("div", op.spread(0), op.spread(1))


@_form("floordiv", "remainder")
def _floor_division(op: Op) -> Value:
    op.require(not is_float(op.dtype), "for integers")
    target, a, b = op.target, op.spread(0), op.spread(1)
    quotient = target.binary("div", a, b)
    rest = target.binary("sub", a, target.binary("mul", quotient, b))
    zero = target.number(0, a)
    signs_differ = target.compare("ne", target.compare("lt", rest, zero), target.compare("lt", b, zero))
    was_rounded_up = target.binary("and", signs_differ, target.compare("ne", rest, zero))
    if op.name == "remainder":
        return target.select(was_rounded_up, target.binary("add", rest, b), rest)
    return target.select(was_rounded_up, target.binary("sub", quotient, target.number(1, a)), quotient)


@_form("__and__", "__or__")
def _logical(op: Op) -> Value:
    op.require(op.dtype == "i1", "for bools")
    return op.target.binary(op.name.strip("_"), op.spread(0), op.spread(1))


@_form("__not__", "logical_not")
def _not(op: Op) -> Value:
    value = op.spread(0)
    return op.target.compare("eq", value, op.target.number(0, value))


@_form("eq", "ne", "lt", "le", "gt", "ge")
def _comparison(op: Op) -> Value:
    first, second = dtype_of(op.operand(0)), dtype_of(op.operand(1))
    has_tensor = [isinstance(op.node.operand(index).type, TensorType) for index in (0, 1)]
    if first == second:
        dtype = first
    elif not is_float(first) and not is_float(second):
        op.require("ui64" not in (first, second), "for integers that int64 holds")
        dtype = "si64"
    elif not any(has_tensor):
        dtype = "f64"
    else:
        # A Python number takes the type of a float tensor. Beside an integer tensor, it is a float32.
        op.require(not has_tensor[1], "for tensors of one element type")
        dtype = first if is_float(first) else "f32"
    return op.target.compare(op.name, op.spread(0, dtype), op.spread(1, dtype))


@_form("slice")
def _read_slice(op: Op) -> Value:
    op.require(literal_of(op.node.operand(4)) == 1, "with a step of 1")
    source, axis = op.operand(0), op.axis(1)
    start = _start(op, 2, shape_of(source)[axis], op.shape[axis])
    return op.target.read_slice(source, axis, start, op.shape[axis])


@_form("slice_scatter")
def _write_slice(op: Op) -> Value:
    op.require(literal_of(op.node.operand(5)) == 1, "with a step of 1")
    update, axis = op.target.convert(op.operand(1), op.dtype), op.axis(2)
    start = _start(op, 3, op.shape[axis], shape_of(update)[axis])
    return op.target.write_slice(op.operand(0), axis, start, update)


def _start(op: Op, index: int, size: int, length: int) -> Value:
    """Where a slice of known length starts. A negative position counts from the end."""
    target, start = op.target, op.operand(index)
    zero = target.number(0, start)
    from_end = target.binary("add", start, target.number(size, start))
    start = target.select(target.compare("lt", start, zero), from_end, start)
    return target.binary("min", target.binary("max", start, zero), target.number(size - length, start))
