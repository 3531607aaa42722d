"""A TorchScript file, from `torch.jit.save`. It knows neither the shapes nor the types of its inputs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.failures import reported_as
from torch_mlir_fixup.frontends.pytorch.lost_writes import refuse_lost_writes
from torch_mlir_fixup.frontends.pytorch.messages import Feed, Request
from torch_mlir_fixup.frontends.pytorch.program import (
    Program,
    as_arrays,
    as_tensor,
    dropped_assertion,
    reject_other_names,
)
from torch_mlir_fixup.frontends.pytorch.rewrites import prepare_for_export
from torch_mlir_fixup.frontends.pytorch.script_graphs import ScriptGraph, place_of
from torch_mlir_fixup.frontends.pytorch.script_probe import probe_guards
from torch_mlir_fixup.frontends.pytorch.translations import torchscript

# For a number, the kinds of NumPy array that it may be given as.
_NUMBERS: dict[str, tuple[type, str]] = {"int": (int, "iu"), "float": (float, "fiu"), "bool": (bool, "b")}


class _Caller(torch.jit.ScriptModule):  # type: ignore[misc]
    """Passes on the given arguments. The exporter can neither leave one out nor take a None."""

    def __init__(self, model: Any, types: dict[str, str]) -> None:
        super().__init__()
        self.model = model
        parameters = "".join(f", {name}: {type}" for name, type in types.items())
        arguments = ", ".join(f"{name}={name}" for name in types)
        self.define(f"def forward(self{parameters}):\n    return self.model({arguments})\n")


class ScriptedProgram(Program):
    def __init__(self, request: Request) -> None:
        self._path = request.path
        model = _load(request.path)
        self._was_training = getattr(model, "training", False)
        self._arguments = self._all_arguments = model.forward.schema.arguments[1:]
        self.examples = self._ordered(request)
        self._arguments = [argument for argument in self._arguments if argument.name in self.examples]
        self._module = self._with_given_arguments(model)
        self._dynamic_axes = _dynamic_axes(request, self.examples)

    def _with_given_arguments(self, model: Any) -> Any:
        types = {argument.name: _type_of(argument) for argument in self._arguments}
        if list(types.values()) == [str(argument.type) for argument in self._all_arguments]:
            return model.eval()
        with reported_as("PyTorch cannot call the model with just these arguments"):
            return _Caller(model, types).eval()

    def _ordered(self, request: Request) -> Feed:
        given = request.examples or {}
        reject_other_names("--example-inputs", given, [argument.name for argument in self._arguments])
        missing = [a.name for a in self._arguments if a.name not in given and not a.has_default_value()]
        if missing:
            arrays = ", ".join(f"{name}=..." for name in missing)
            raise FixupError(
                f"{request.path} is TorchScript, which needs an example of each argument, "
                f"and has none of '{missing[0]}'\n"
                f"  way out: `numpy.savez('inputs.npz', {arrays})`, then give --example-inputs inputs.npz"
            )
        return {argument.name: given[argument.name] for argument in self._arguments if argument.name in given}

    def review(self) -> list[str]:
        probe_guards()
        graph = ScriptGraph(self._module)
        refuse_lost_writes(graph)
        notes = []
        if self._was_training and any(map(_reads_the_mode, graph.live_nodes)):
            notes.append("the model was saved in training mode; it is taken as after `model.eval()`")
        notes += [dropped_assertion(place_of(node)) for node in graph.raises()]
        return list(dict.fromkeys(notes))

    def _values(self, feed: Feed) -> list[Any]:
        return [_value(argument, feed[argument.name]) for argument in self._arguments]

    def run(self, feed: Feed) -> list[Array]:
        # The optimiser would fuse ops for the shapes of earlier runs.
        with torch.no_grad(), torch.jit.optimized_execution(False):
            return as_arrays(self._module(*self._values(feed)))

    def run_exporter(self, onnx_path: Path, output_names: list[str]) -> None:
        torchscript.register()
        # The original stays as it is, to be compared with.
        module = self._with_given_arguments(_load(self._path))
        prepare_for_export(module.forward.graph)
        torch.onnx.export(
            module,
            tuple(self._values(self.examples)),
            onnx_path,
            input_names=list(self.examples),
            output_names=output_names,
            dynamic_axes=self._dynamic_axes,
            opset_version=torchscript.OPSET,
            dynamo=False,
        )


def _load(path: Path) -> Any:
    with reported_as(f"PyTorch cannot load {path}"), path.open("rb") as file:
        model = torch.jit.load(file, map_location="cpu")
    if not hasattr(model, "forward"):
        raise FixupError(f"{path} has no method forward")
    return model


def _reads_the_mode(node: Any) -> bool:
    return bool(node.kind() == "prim::GetAttr" and node.s("name") == "training")


def _type_of(argument: Any) -> str:
    """An optional argument that has an example is taken as present."""
    type = str(argument.type.getElementType() if argument.type.kind() == "OptionalType" else argument.type)
    if type != "Tensor" and type not in _NUMBERS:
        raise FixupError(
            f"argument '{argument.name}' is a {type}, which no array can stand for\n"
            "  way out: script a module around the model whose forward takes only tensors and numbers"
        )
    return type


def _value(argument: Any, array: Array) -> Any:
    type = _type_of(argument)
    if type == "Tensor":
        return as_tensor(array)
    convert, kinds = _NUMBERS[type]
    if array.ndim or array.dtype.kind not in kinds:
        raise FixupError(f"argument '{argument.name}' is one {type}, not {array.dtype}{list(array.shape)}")
    return convert(array.item())


def _dynamic_axes(request: Request, examples: Feed) -> dict[str, dict[int, str]]:
    """Each `?` gets a name of its own, since nothing says that two of them are equal."""
    reject_other_names("--input-shape", request.shapes, examples)
    axes = {}
    for name, shape in request.shapes.items():
        found = examples[name].shape
        if len(shape) != len(found) or any(size not in (None, other) for size, other in zip(shape, found)):
            raise FixupError(f"--input-shape {name} does not fit its example, which has shape {list(found)}")
        axes[name] = {axis: f"{name}_{axis}" for axis, size in enumerate(shape) if size is None}
    return axes
