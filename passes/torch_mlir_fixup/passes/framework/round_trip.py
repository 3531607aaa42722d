"""Writes a function as MLIR for a user's patterns, and reads it back with its node names and other notes."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.analysis.walk import analyze
from torch_mlir_fixup.build.retype import commit_types
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.edits import clone_nodes, substitute
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.mlir_reader import DOMAIN, first_error, read_program
from torch_mlir_fixup.ir.mlir_writer import write_module
from torch_mlir_fixup.ir.schemas import known_operators
from torch_mlir_fixup.passes.framework.unit import Unit


class RoundTrip:
    """`op` is a `func.func` in a module of its own. It has inferred types, where the model has only hints."""

    def __init__(self, unit: Unit) -> None:
        self._function = function = unit.function
        [holder] = clone_nodes([Node("", blocks=[function.body])], {})
        self._copy = replace(function, body=holder.blocks[0])
        self._originals = dict(zip(self._copy.body.walk(), function.body.walk()))
        _infer_types(self._copy, unit)
        try:
            self._constants = _lend_constants(self._copy)
            self._module = write_module([self._copy], unit.program.module.context)
        except ir.MLIRError as error:
            raise FixupError(f"patterns cannot run on '{function.name}': {first_error(error)}") from None
        self.op = self._module.body.operations[0].operation

    def read_back(self) -> Block:
        """The edited body, on the function's own arguments. Raises `MLIRError` if it does not verify."""
        with self.op.context:
            _follow_returned_types(self.op)
            self.op.verify()
            self.op.walk(_follow_operator_name)
        [edited] = read_program(self._module.operation).functions
        body = edited.body
        for node in body.walk():
            for key, value in node.attrs.items():
                if isinstance(value, Constant):
                    node.attrs[key] = self._constants.get(value.attribute, value)
        self._restore_hints(body)
        substitute(body, dict(zip(body.args, self._function.body.args)))
        body.args = self._function.body.args
        return body

    def _restore_hints(self, body: Block) -> None:
        """Put the model's own types back, since the passes prove things from what it declares."""
        hints: dict[Value, Value] = {}
        for new, lent, old in zip(body.outputs, self._copy.body.outputs, self._function.body.outputs):
            if new.producer and new.producer.is_onnx and str(new.type) == str(lent.type):
                hints[new] = old
        lent_nodes = self._grouped(self._copy.body)
        for key, nodes in self._grouped(body).items():
            # Where only some of a group are left, nothing tells which.
            for node, copy in zip(nodes, lent_nodes[key]) if len(nodes) == len(lent_nodes[key]) else ():
                original = self._originals[copy]
                node.proto = original.proto
                hints.update(zip(_defined_by(node), _defined_by(original)))
        # An op of another dialect may verify only with the types that it was made for.
        settled = {value for node in body.walk() if not node.is_onnx for value in node.reads()}
        for new, old in hints.items():
            new.name = old.name
            if new not in settled:
                new.type = old.type

    def _grouped(self, body: Block) -> defaultdict[Hashable, list[Node]]:
        """The ONNX nodes, by all that identifies one on both sides of the trip."""
        groups: defaultdict[Hashable, list[Node]] = defaultdict(list)
        for node in body.walk():
            if node.is_onnx:
                location = node.location or ir.Location.name(node.name, context=self.op.context)
                types = [str(value.type) for value in _defined_by(node)]
                groups[str(location), node.kind, *types].append(node)
        return groups


def _defined_by(node: Node) -> list[Value]:
    return node.results + [arg for block in node.blocks for arg in block.args]


def _infer_types(function: Function, unit: Unit) -> None:
    if all(node.is_onnx or node.op == "torch.constant.none" for node in function.body.walk()):
        # The edit may be what makes the model valid.
        with contextlib.suppress(Invalid, FixupError):
            analyze(function, decide=False, last_resort=unit.library.result_facts)
            commit_types(function)


def _lend_constants(function: Function) -> dict[Any, Constant]:
    """Returns the constants by attribute. A weight that has become a part of MLIR gets no faster layout."""
    constants = {}
    with function.shell.context, ir.Location.unknown():
        for node in function.body.walk():
            for key, value in node.attrs.items():
                if isinstance(value, Constant):
                    node.attrs[key] = copy = replace(value, name=f"{value.name}_copy")
                    constants[copy.to_attribute()] = value
    return constants


def _follow_returned_types(function: Any) -> None:
    """A pattern may replace a result by a value of a sharper type, and cannot edit the signature."""
    block = function.regions[0].blocks[0]
    last = block.operations[len(block.operations) - 1]
    signature = ir.FunctionType.get([arg.type for arg in block.arguments], [v.type for v in last.operands])
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def _follow_operator_name(op: Any) -> Any:
    """The name decides the domain, also of an op that was renamed, or got the attributes of another."""
    op = op.operation
    if op.name == "torch.operator":
        name, _, domain = op.attributes["name"].value.partition("@")
        if domain:
            op.attributes[DOMAIN] = ir.StringAttr.get(domain)
        elif DOMAIN in op.attributes and name.removeprefix("onnx.") in known_operators():
            del op.attributes[DOMAIN]
    return ir.WalkResult.ADVANCE
