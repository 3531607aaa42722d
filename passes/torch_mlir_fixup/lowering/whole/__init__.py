"""Lowers a function of static shapes to the target alone, with its control flow and its scalars.

The stock pipeline lowers the straight runs of tensor ops. What would be the host is written here.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch_mlir.passmanager import PassManager

from torch_mlir_fixup.ir.control import ASSERT
from torch_mlir_fixup.ir.edits import inline_copy
from torch_mlir_fixup.ir.effects import has_own_effect, is_random
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.mlir_writer import write_module
from torch_mlir_fixup.ir.types import OtherType, TensorType, Type
from torch_mlir_fixup.lowering.linking import foreign_op, link, nested_ops
from torch_mlir_fixup.lowering.pipelines import builtin_type
from torch_mlir_fixup.lowering.splitter import Splitter
from torch_mlir_fixup.lowering.whole.dialect import Dialect, NoForm
from torch_mlir_fixup.lowering.whole.stablehlo import StableHlo
from torch_mlir_fixup.lowering.whole.tosa import Tosa
from torch_mlir_fixup.lowering.whole.translation import Translation, tensor_type

__all__ = ["NoForm", "lower_whole"]

_DIALECTS: dict[str, Callable[[Any, str], Dialect]] = {"stablehlo": StableHlo, "tosa": Tosa}
# Without a pipeline of its own, the inliner moves no constant out of a TOSA region.
_INLINE = "builtin.module(inline{default-pipeline= },symbol-dce)"


def lower_whole(function: Function, target: str, context: Any) -> Any:
    """A module with the lowered function. Raises `NoForm` if any of it would need a host."""
    _require_static_and_pure(function)
    function = _copy(function)
    splitter = Splitter(function, target, context, host=target)
    declarations = splitter.split()
    dialect = _DIALECTS[target](context, function.name)
    function.body = Translation(dialect, splitter.reasons).function_body(function.body)
    parts = [function, *dialect.helpers, *declarations]
    for part in parts:
        _write_builtin_types(part, target)
    module = write_module(parts, context)
    link(module, splitter.lowered)
    if op := foreign_op(module, target):
        raise NoForm(f"the stock pipeline leaves {op} in it")
    _inline_segments(module)
    if reason := dialect.why_invalid(module):
        raise NoForm(reason)
    return module


def _inline_segments(module: Any) -> None:
    PassManager.parse(_INLINE, module.context).run(module.operation)
    for op in nested_ops(module.operation):
        # Other releases of MLIR cannot parse the mark.
        if op.name == "func.call" and "no_inline" in op.attributes:
            del op.attributes["no_inline"]


def _require_static_and_pure(function: Function) -> None:
    for arg in function.body.args:
        if isinstance(arg.type, TensorType) and not arg.type.is_static:
            raise NoForm(f"input '{arg.name}' has a dynamic size; fix it with --input-shape")
    for node in function.body.walk():
        if node.op == ASSERT:
            raise NoForm(_about_check(node, function))
        if has_own_effect(node) or is_random(node):
            raise NoForm(f"{node.label} has side effects")
        for result in node.results if node.blocks else ():
            tensor_type(result)


def _about_check(check: Node, function: Function) -> str:
    work, seen = list(check.reads()), set()
    while work:
        if (value := work.pop()) not in seen:
            seen.add(value)
            work += value.producer.reads() if value.producer else ()
    inputs = [arg for arg in function.body.args if arg in seen]
    reason = f'the shapes do not decide the run-time check "{check.attrs["message"]}"'
    if len(inputs) == 1 and set(tensor_type(inputs[0]).shape or ()) <= {1}:
        return f"{reason}; --input-value {inputs[0].name}=VALUE would"
    return reason


def _copy(function: Function) -> Function:
    """The fallback needs the function as it was."""
    body = Block(terminator=function.body.terminator)
    for old in function.body.args:
        body.args.append(arg := Value(old.type, old.name))
        arg.location, arg.attributes = old.location, old.attributes
    body.outputs = inline_copy(function.body, body.args, body.nodes)
    return replace(function, body=body)


def _write_builtin_types(function: Function, target: str) -> None:
    def builtin(type: Type) -> Type:
        return OtherType(builtin_type(type, target)) if isinstance(type, TensorType) else type

    values = list(function.body.args)
    for node in function.body.walk():
        values += node.results
        values += [arg for block in node.blocks for arg in block.args]
    for value in values:
        value.type = builtin(value.type)
    function.declared = list(map(builtin, function.declared))
