"""Follows IREE's register allocation through its VM code, and finds an integer that is lost on the way.

IREE can overwrite a loop's condition or a size in two ways, with no error. It orders the moves of a branch as
if a 64-bit register did not overlap the two 32-bit ones that it is made of. And it gives a block's argument
the register of a value whose last use is the first op of that block.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from iree.compiler import ir, passmanager

from torch_mlir_fixup.backends.iree.host_code import single_threaded_context
from torch_mlir_fixup.errors import UpstreamChanged

_ANNOTATE = "builtin.module(vm.module(vm.func(test-iree-vm-register-allocation)))"
_UNREADABLE = "IREE no longer shows its registers as we read them"
# The 32-bit registers of one value. A reference has none.
Slots = tuple[int, ...]
# For each 32-bit register, the values that it holds on every path.
Contents = dict[int, frozenset[Any]]


class Edge(NamedTuple):
    """`passed` is empty after a call, whose results are the target's arguments."""

    target: Any
    passed: list[Any]
    # Where `passed` begins among the operands of the branch.
    start: int = 0


def loses_a_value(listing: Path) -> bool:
    """`listing` is the VM code as IREE wrote it out."""
    with single_threaded_context():
        try:
            module = ir.Module.parse(listing.read_bytes())
            passmanager.PassManager.parse(_ANNOTATE).run(module.operation)
            allocations = [_Allocation(blocks) for blocks in function_bodies(module)]
            if allocations:
                return not all(allocation.is_sound() for allocation in allocations)
        except (ir.MLIRError, ValueError, LookupError) as error:
            raise UpstreamChanged(f"{_UNREADABLE} ({error!r:.200})") from None
    raise UpstreamChanged(_UNREADABLE)


def function_bodies(module: Any) -> Iterator[list[Any]]:
    for op in module.operation.regions[0].blocks[0].operations[0].regions[0].blocks[0].operations:
        if op.operation.name == "vm.func":
            yield list(op.regions[0].blocks)


def last_op(block: Any) -> Any:
    return block.operations[len(block.operations) - 1].operation


def edges_of(terminator: Any) -> list[Edge]:
    targets = list(terminator.successors)
    if terminator.name.endswith("yieldable"):
        return [Edge(target, []) for target in targets]
    operands = list(terminator.operands)
    start = len(operands) - sum(len(target.arguments) for target in targets)
    edges = []
    for target in targets:
        edges.append(Edge(target, operands[start : start + len(target.arguments)], start))
        start += len(target.arguments)
    return edges


def _slots(register: str) -> Slots:
    """IREE writes `i4`, `i4+5` or `r4`."""
    if not re.fullmatch(r"i\d+(\+\d+)?|[rR]\d+", register):
        raise ValueError(register)
    return tuple(map(int, re.findall(r"\d+", register))) if register.startswith("i") else ()


class _Allocation:
    def __init__(self, blocks: list[Any]) -> None:
        self._entry = blocks[0]
        self._homes: dict[Any, Slots] = {}
        for block in blocks:
            self._read_homes(block.arguments, block.operations[0], "block_registers")
            for op in block.operations:
                self._read_homes(op.results, op, "result_registers")

    def _read_homes(self, values: Any, op: Any, attribute: str) -> None:
        if len(values):
            self._homes.update(zip(values, (_slots(name.value) for name in op.attributes[attribute])))

    def is_sound(self) -> bool:
        """Whether every op finds its operands in their registers, on every path."""
        on_entry: dict[Any, Contents] = {self._entry: {}}
        self._define(self._entry.arguments, on_entry[self._entry])
        work = [self._entry]
        while work:
            block = work.pop()
            contents = dict(on_entry[block])
            if not self._run(block, contents):
                return False
            terminator = last_op(block)
            for index, edge in enumerate(edges_of(terminator)):
                after = self._follow(edge, terminator.attributes["remap_registers"][index], contents)
                if after is None:
                    return False
                if _narrow(on_entry, edge.target, after):
                    work.append(edge.target)
        return True

    def _run(self, block: Any, contents: Contents) -> bool:
        for op in block.operations:
            for operand in op.operands:
                if any(operand not in contents.get(slot, ()) for slot in self._homes[operand]):
                    return False
            self._define(op.results, contents)
        return True

    def _define(self, values: Any, contents: Contents) -> None:
        for value in values:
            contents.update(dict.fromkeys(self._homes[value], frozenset([value])))

    def _follow(self, edge: Edge, moves: Any, before: Contents) -> Contents | None:
        """The contents after a branch, or None if an argument does not get its value."""
        contents, arguments = dict(before), list(edge.target.arguments)
        if len(edge.passed) != len(arguments):
            self._define(arguments, contents)
            return contents
        origins: dict[int, int] = {}
        for move in moves:
            source, _, target = move.value.partition("->")
            for read, written in zip(_slots(source), _slots(target)):
                origins[written] = origins.get(read, read)
        contents.update((slot, before.get(origin, frozenset())) for slot, origin in origins.items())
        for value, argument in zip(edge.passed, arguments):
            for read, written in zip(self._homes[value], self._homes[argument]):
                if origins.get(written, written) != read:
                    return None
                contents[written] |= {argument}
        return contents


def _narrow(on_entry: dict[Any, Contents], block: Any, arriving: Contents) -> bool:
    """Keep what one more path into the block agrees with. Returns whether that changes anything."""
    known = on_entry.get(block)
    if known is not None:
        arriving = {slot: values & arriving.get(slot, frozenset()) for slot, values in known.items()}
    on_entry[block] = arriving
    return arriving != known
