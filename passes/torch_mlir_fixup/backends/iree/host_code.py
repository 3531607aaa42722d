"""Reads and edits a module between two phases of IREE."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from iree.compiler import ir

# The ops of a device's queue. Each waits for its first fence, and signals its second.
QUEUED = ("hal.device.queue.", "io_parameters.")


def single_threaded_context() -> Any:
    """A forked child would wait for the threads of its parent's pool."""
    context = ir.Context()
    context.enable_multithreading(False)
    return context


def edit_file(path: Path, edit: Callable[[Any], None]) -> None:
    edited = path.with_name(f"edited_{path.name}")
    with single_threaded_context(), ir.Location.unknown():
        module = ir.Module.parseFile(str(path))
        edit(module)
        with edited.open("wb") as file:
            module.operation.write_bytecode(file)
    edited.replace(path)


def host_ops(module: Any) -> list[Any]:
    """After the phase `hal`, an If or a loop is a branch between blocks, so no op holds another."""
    tops = (op.operation for op in module.operation.regions[0].blocks[0].operations)
    functions = [op for op in tops if op.name in ("util.func", "util.initializer")]
    return [op.operation for each in functions for block in each.regions[0].blocks for op in block.operations]


def prepend(module: Any, text: str) -> list[Any]:
    """Returns the ops of that MLIR. Its initializers run before all others."""
    point = ir.InsertionPoint.at_block_begin(module.regions[0].blocks[0])
    parsed = ir.Module.parse(text)
    ops = [op.operation for op in parsed.body.operations]
    for op in ops:
        op.detach_from_parent()
        point.insert(op)
    return ops


def fences_in(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if str(value.type) == "!hal.fence"]


def make(name: str, type: str, *operands: Any, **attributes: Any) -> Any:
    return ir.Operation.create(name, [ir.Type.parse(type)], list(operands), attributes).result


def call(name: str, *operands: Any) -> None:
    ir.Operation.create("util.call", [], list(operands), {"callee": ir.FlatSymbolRefAttr.get(name)})


def constant(number: int, type: str) -> Any:
    return make("arith.constant", type, value=ir.Attribute.parse(f"{number} : {type}"))


def wait_for(fence: Any) -> None:
    if not is_made_by(fence, "util.null"):
        forever = constant(-1, "i32")
        make("hal.fence.await", "i32", forever, fence, **no_flags())


def no_flags() -> dict[str, Any]:
    return {"flags": ir.Attribute.parse("0 : i64")}


def is_made_by(value: Any, name: str) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name == name


def is_public(function: Any) -> bool:
    return not function.sym_visibility or function.sym_visibility.value == "public"
