"""Keeps the code of our kernels out of a module while IREE works on its host code.

About a hundred passes would each walk and verify that code, which is most of a module's ops. They only need
what a kernel is given: they fold the integers that are the same at each launch, and merge bindings.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import func, stream

# It reads all that the body would. IREE does not know it, and so cannot compile a kernel without its body.
_STAND_IN = "fixup.body"


def take_out_bodies(module: Any) -> list[Any]:
    """`module` is as it was parsed. Returns a copy of each kernel's function, in the order of the numbers."""
    module.context.allow_unregistered_dialects = True
    copies: list[Any] = []
    for function in _our_kernels(module):
        number = ir.Attribute.parse(str(len(copies)))
        copies.append(function.clone(ip=False))
        given = _given(function)
        *body, end = function.entry_block.operations
        for op in reversed(body[body.index(_spans(function)[-1]) + 1 :]):
            op.erase()
        ir.Operation.create(_STAND_IN, [], given, {"number": number}, ip=ir.InsertionPoint(end))
    return copies


def put_back_bodies(module: Any, copies: list[Any]) -> None:
    """`module` is IREE's, after its phase `stream`."""
    ops = [op for function in _our_kernels(module) for op in function.entry_block.operations]
    for stand_in in [op for op in ops if op.operation.name == _STAND_IN]:
        function = copies[stand_in.attributes["number"].value].clone(ip=False)
        for own, given in zip(_given(function), stand_in.operands, strict=True):
            own.replace_all_uses_with(given)
        for span in _spans(function):
            span.erase()
        for op in list(function.entry_block.operations)[:-1]:
            op.move_before(stand_in)
        stand_in.erase()


def _our_kernels(module: Any) -> list[Any]:
    return [op for op in ir.get_ops_of_type(module, func.FuncOp) if "translation_info" in op.attributes]


def _spans(function: Any) -> list[Any]:
    return [op for op in function.entry_block.operations if isinstance(op, stream.BindingSubspanOp)]


def _given(function: Any) -> list[Any]:
    integers = [argument for argument in function.arguments if isinstance(argument.type, ir.IndexType)]
    return integers + [span.result for span in _spans(function)]
