"""A `.pt2` file, from `torch.export.save`. It has its own examples and dynamic sizes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import torch

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.failures import reported_as
from torch_mlir_fixup.frontends.pytorch.internals import expect, internal
from torch_mlir_fixup.frontends.pytorch.messages import Feed, Request
from torch_mlir_fixup.frontends.pytorch.program import (
    Program,
    as_arrays,
    as_tensor,
    dropped_assertion,
    refuse_state,
    reject_other_names,
)
from torch_mlir_fixup.frontends.pytorch.tidying import tidy
from torch_mlir_fixup.frontends.pytorch.translations import torch_export

pytree = internal("torch.utils._pytree")
# A size that is fixed, or equal to another, is so in the export's signature too.
_IN_SIGNATURE = re.compile(r"L\S+\.size\(\)\[\d+\] == (L\S+\.size\(\)\[\d+\]|\d+)")
_STATE = ("BUFFER_MUTATION", "PARAMETER_MUTATION")
_NO_STATE = ("USER_OUTPUT", "USER_INPUT_MUTATION", "LOSS_OUTPUT", "TOKEN")


class ExportedProgram(Program):
    def __init__(self, request: Request) -> None:
        with reported_as(f"PyTorch cannot load {request.path}"), request.path.open("rb") as file:
            self._program = torch.export.load(file)
            self._module = self._program.module()
        specs = self._program.graph_signature.input_specs
        user_input = internal("torch.export.graph_signature:InputKind.USER_INPUT")
        # A number that `torch.export` has fixed is an argument of the module, and no input of the export.
        self._arguments = [spec.arg for spec in specs if spec.kind is user_input]
        names = [argument.name for argument in self._arguments if not _is_fixed(argument)]
        reject_other_names("--example-inputs", request.examples or {}, names)
        known = self._stored_examples() | (request.examples or {})
        for name in names:
            if name not in known:
                raise FixupError(
                    f"{request.path} holds no example of '{name}': give --example-inputs FILE.npz"
                )
        self.examples = {name: known[name] for name in names}

    def _stored_examples(self) -> Feed:
        if self._program.example_inputs is None:
            return {}
        args, kwargs = self._program.example_inputs
        keywords = self._program.call_spec.in_spec.child(1).context
        leaves = pytree.tree_leaves((args, {keyword: kwargs[keyword] for keyword in keywords}))
        with reported_as("cannot read the stored example inputs"):
            return {
                argument.name: as_arrays(leaf)[0]
                for argument, leaf in zip(self._arguments, leaves)
                if not _is_fixed(argument)
            }

    def review(self) -> list[str]:
        """The exporter first removes all writes, with their aliases. Only those to the module are lost."""
        graphs = [part.graph for part in self._program.graph_module.modules() if hasattr(part, "graph")]
        ops = [node.target for graph in graphs for node in graph.nodes]
        expect(_writes(torch.ops.aten.add_.Tensor), "marks the ops that write in place")
        program = self._program
        if any(map(_writes, ops)):
            with reported_as("PyTorch's exporter cannot remove the program's in-place ops"):
                program = program.run_decompositions({})
        for spec in program.graph_signature.output_specs:
            expect(
                spec.kind.name in _STATE + _NO_STATE, f"has only the outputs that we know: {spec.kind.name}"
            )
            if spec.kind.name in _STATE:
                raise refuse_state(f"an in-place op writes to '{spec.target}'")
        return self._dropped_checks(ops)

    def _dropped_checks(self, ops: list[Any]) -> list[str]:
        notes = []
        assertion = internal("torch:ops.aten._assert_async")
        if any(getattr(op, "overloadpacket", None) is assertion for op in ops):
            notes.append(dropped_assertion("of `torch._assert_async`"))
        expect(hasattr(self._program, "_guards_code"), "lists the conditions on a program's sizes")
        if conditions := [text for text in self._program._guards_code if not _IN_SIGNATURE.fullmatch(text)]:
            notes.append(
                "torch.export made the program only for sizes that meet its guards, "
                f"and the result does not check them: {'; '.join(conditions)}"
            )
        return notes

    def run(self, feed: Feed) -> list[Array]:
        leaves = [_leaf(argument, feed) for argument in self._arguments]
        args, kwargs = pytree.tree_unflatten(leaves, self._program.call_spec.in_spec)
        with torch.no_grad():
            return as_arrays(pytree.tree_leaves(self._module(*args, **kwargs)))

    def run_exporter(self, onnx_path: Path, output_names: list[str]) -> None:
        table = torch_export.table()
        result = torch.onnx.export(
            self._program, custom_translation_table=table, dynamo=True, optimize=False, verbose=False
        )
        tidy(result.model, output_names)
        result.save(onnx_path, external_data=True)


def _is_fixed(argument: Any) -> bool:
    return isinstance(argument, torch.export.graph_signature.ConstantArgument)


def _leaf(argument: Any, feed: Feed) -> Any:
    if _is_fixed(argument):
        return argument.value
    is_tensor = isinstance(argument, torch.export.graph_signature.TensorArgument)
    return as_tensor(feed[argument.name]) if is_tensor else feed[argument.name].item()


def _writes(op: Any) -> bool:
    return isinstance(op, internal("torch._ops:OpOverload")) and bool(op._schema.is_mutable)
