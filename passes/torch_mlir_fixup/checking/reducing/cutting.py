"""Cuts out the parts of a model in which a mismatch is looked for."""

from __future__ import annotations

import onnx
from onnx import helper

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.onnx_io.cutting import GraphCutter


class Cutter(GraphCutter):
    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__(model)
        self._declared: dict[str, onnx.ValueInfoProto] = {
            info.name: info for info in (*model.graph.output, *model.graph.input)
        }
        self._inferred = _inferred_types(model)

    def live_after(self, last: int) -> list[str]:
        """What the nodes up to `last` hand on to later ones, or to the caller."""
        needed = {info.name for info in self.model.graph.output}.union(*self.reads[last + 1 :])
        return [name for node in self.nodes[: last + 1] for name in node.output if name in needed]

    def part(self, kept: list[int], outputs: list[str], values: Feed) -> onnx.ModelProto:
        """`values` give the types at the cuts. An output that is not among them gets none."""
        return self.cut(kept, outputs, lambda name: self._info(name, values.get(name)))

    def _info(self, name: str, value: Array | None) -> onnx.ValueInfoProto:
        declared = self._declared.get(name)
        if declared and (value is None or declared.type.tensor_type.HasField("shape")):
            return declared
        if value is None:
            return onnx.ValueInfoProto(name=name)
        # Many faults need a dynamic size, so a size is static only if it was so in the whole model.
        inferred = self._inferred.get(name, [])
        shape: list[int | None] = [None] * value.ndim
        if len(inferred) == value.ndim:
            shape = [size if size == known else None for size, known in zip(value.shape, inferred)]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def _inferred_types(model: onnx.ModelProto) -> dict[str, list[int | None]]:
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        graph = model.graph
    shapes = {}
    for info in (*graph.value_info, *graph.output):
        sizes = info.type.tensor_type.shape.dim
        shapes[info.name] = [dim.dim_value if dim.HasField("dim_value") else None for dim in sizes]
    return shapes
