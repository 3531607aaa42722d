"""The last step of writing a function, and copies in MLIR of what the passes have made so far."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.mlir_writer import write_module, write_program
from torch_mlir_fixup.patterns import populate_if_patterns


def apply_if_patterns(function: Function, op: Any) -> None:
    if function.converts_ifs:
        from torch_mlir import rewrite

        patterns = rewrite.RewritePatternSet()
        populate_if_patterns(patterns)
        rewrite.walk_and_apply_patterns(op, patterns.freeze())


def function_snapshot(function: Function) -> Any:
    """A `func.func` that belongs to no module."""
    if not function.is_edited:
        return function.shell.clone(ip=False)
    module = write_module([function], function.shell.context)
    op = module.body.operations[0].operation
    with module.context, ir.Location.unknown():
        apply_if_patterns(function, op)
    return op.clone(ip=False)


def module_snapshot(program: Program) -> Any:
    """The module as it would be if the program were written now."""
    module = program.module.operation.clone(ip=False).operation
    clones = dict(zip(_members(program.module.operation), _members(module)))
    functions = [replace(each, shell=clones[each.shell]) for each in program.functions]
    kept = [copy for copy, each in zip(functions, program.functions) if each not in program.removed]
    removed = [replace(each, shell=clones[each.shell]) for each in program.removed]
    write_program(Program(module, kept, removed), apply_if_patterns)
    return module


def _members(module: Any) -> list[Any]:
    ops = [op.operation for op in module.regions[0].blocks[0].operations]
    return ops + [inner for op in ops if op.name == "builtin.module" for inner in _members(op)]
