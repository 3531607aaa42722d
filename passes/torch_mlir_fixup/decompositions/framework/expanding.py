"""Calls one decomposition on one node."""

from __future__ import annotations

from inspect import Parameter
from typing import Any, NamedTuple

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.function_context import FunctionContext
from torch_mlir_fixup.build.operators import InvalidOp
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import CURRENT, DeclinedError, Trace
from torch_mlir_fixup.decompositions.framework.registry import Decomposition
from torch_mlir_fixup.decompositions.framework.user_files import error_in_file
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.facts.values import describe
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import literal_of
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.schemas import signature_of
from torch_mlir_fixup.ir.types import NONE

_MALFORMED = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError)


class Expansion(NamedTuple):
    """`results` has an entry for each of the node's, which is None where the decomposition gives none."""

    nodes: list[Node]
    results: list[Value | None]
    checks: list[tuple[Value, str]]


def expand(decomposition: Decomposition, node: Node, opset: int, context: FunctionContext) -> Expansion:
    """Raises `DeclinedError` if the decomposition leaves the node alone. A guard's results are operands."""
    operands, attrs = _operands(decomposition, node), _attributes(decomposition, node, opset)
    origin = Node(node.op, like=node)
    origin.made_by += (decomposition,)
    trace = Trace(node, Builder([], origin, opset), context)
    token = CURRENT.set(trace)
    try:
        returned = decomposition.function(*operands, **attrs)
        results = (
            [x.value for x in returned or ()] if decomposition.is_guard else _results(node, returned, context)
        )
    except (DeclinedError, Refusal):
        raise
    except Exception as error:
        if decomposition.is_built_in and isinstance(error, RecursionError):
            raise DeclinedError("its operands end a chain of ops that is too long to follow") from None
        if not decomposition.is_built_in:
            raise error_in_file(decomposition.function, error, f"while decomposing {node.label}") from None
        if isinstance(error, Invalid | InvalidOp) or (
            decomposition.is_guard and isinstance(error, _MALFORMED)
        ):
            raise DeclinedError(f"its operands do not fit: {error}") from error
        if isinstance(error, _MALFORMED):
            raise FixupError(f"{node.label} has malformed operands or attributes: {error}") from error
        raise
    finally:
        CURRENT.reset(token)
    return Expansion(trace.build.nodes, results, trace.checks)


def _operands(decomposition: Decomposition, node: Node) -> list[Any]:
    given = [_operand(value) for value in node.operands]
    while given and given[-1] is None:
        given.pop()
    count = len(decomposition.operand_parameters)
    if len(given) > count and not decomposition.takes_more_operands:
        raise DeclinedError(f"'{decomposition.name}' has no parameter for operand {count}")
    given += [None] * (count - len(given))
    for index, parameter in enumerate(decomposition.operand_parameters):
        # Such a parameter looks like an attribute, and would be None without a word.
        if parameter.name in node.attrs and given[index] is None:
            raise DeclinedError(
                f"'{decomposition.name}' must take the attribute '{parameter.name}' after a *"
            )
        if given[index] is None and parameter.default is not Parameter.empty:
            given[index] = parameter.default
    return given


def _operand(value: Value | None) -> Any:
    if value is None or (value.type == NONE and not (value.producer and value.producer.is_onnx)):
        return None
    literal = literal_of(value)
    return Tensor(value) if literal is None else literal


def _attributes(decomposition: Decomposition, node: Node, opset: int) -> dict[str, Any]:
    attrs = {key: value for key, value in node.attrs.items() if key[0] != "."} if node.is_onnx else {}
    named = decomposition.attribute_parameters
    if attrs and not decomposition.takes_more_attributes:
        for key in sorted(attrs.keys() - named.keys()):
            raise DeclinedError(f"'{decomposition.name}' has no parameter for the attribute '{key}'")
    for key, value in attrs.items():
        if key in named and isinstance(value, Constant):
            attrs[key] = value.array()
    for key, parameter in named.items():
        if key not in attrs and parameter.default is Parameter.empty:
            signature = None if node.domain else signature_of(node.op.removeprefix("onnx."), opset)
            if signature is None or key not in signature.defaults:
                raise DeclinedError(f"it lacks the attribute '{key}'")
            attrs[key] = signature.defaults[key]
    return attrs


def _results(node: Node, returned: Any, context: FunctionContext) -> list[Value | None]:
    tensors = list(returned) if isinstance(returned, tuple | list) else [returned]
    if returned is None or not all(isinstance(item, Tensor | None) for item in tensors):
        raise InvalidOp(f"it must return a tensor or a tuple of tensors, not {returned!r}")
    values = [None if item is None else item.value for item in tensors]
    values = (values + [None] * len(node.results))[: len(node.results)]
    for index, (old, new) in enumerate(zip(node.results, values)):
        if new and old not in context.findings.doubtful and not _may_be_equal(old, new):
            raise InvalidOp(f"result {index} must be {describe(old.fact)}, not {describe(new.fact)}")
    return values


def _may_be_equal(old: Value, new: Value) -> bool:
    a, b = old.tensor, new.tensor
    if a.dtype and b.dtype and a.dtype != b.dtype:
        return False
    if a.shape is None or b.shape is None:
        return True
    static = [(x, y) for x, y in zip(a.shape, b.shape) if isinstance(x, int) and isinstance(y, int)]
    return a.rank == b.rank and all(x == y for x, y in static)
