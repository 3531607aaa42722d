"""Cuts a model into parts that we compile and parts for onnxruntime, and runs them in turn.

Only tensors of numbers pass between the two. A Loop or an If stays whole.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import onnx

from torch_mlir_fixup.compiler.session_model import SessionModel
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TO_ONNX
from torch_mlir_fixup.frontends.given import Given
from torch_mlir_fixup.onnx_io.cutting import GraphCutter, name_of
from torch_mlir_fixup.onnx_io.editing import inline_external_data
from torch_mlir_fixup.onnx_io.functions import inline_functions
from torch_mlir_fixup.onnx_io.loading import graphs_in, nested_nodes
from torch_mlir_fixup.options import CompileOptions, options_for_part
from torch_mlir_fixup.runtime.description import Description, Port
from torch_mlir_fixup.runtime.in_onnxruntime import OnnxruntimeRunner
from torch_mlir_fixup.runtime.options import raise_if_terminated
from torch_mlir_fixup.runtime.running import Runner

Open = Callable[[SessionModel, CompileOptions], Runner]
_NUMBERS = {
    f"tensor({onnx.TensorProto.DataType.Name(TO_ONNX[dtype]).lower()})": TO_ONNX[dtype] for dtype in TO_NUMPY
}
# Inference of types reads no larger constant.
_MOST_INFERRED_ELEMENTS = 2**10


class Fallback:
    """Making one raises the `refusal` again if onnxruntime cannot help."""

    def __init__(
        self, model: SessionModel, options: CompileOptions, refusal: Refusal, sess_options: Any, threads: int
    ) -> None:
        self._model, self._options, self._refusal = model, options, refusal
        self._sess_options, self._threads = sess_options, threads
        proto = model.parsed()
        self._cutter = cutter = GraphCutter(inline_functions(proto) if proto.functions else proto)
        graph = cutter.model.graph
        self._declared = {info.name: info for info in (*graph.output, *graph.input)}
        self._outputs = [info.name for info in graph.output]
        self._live = cutter.needed_for(self._outputs, range(len(cutter.nodes)))
        self._inferred = self._inferred_types()
        self._why = self._nodes_that_fall_back()
        self.reasons = list(dict.fromkeys(self._why.values()))

    def _in_onnxruntime(self, part: onnx.ModelProto, only_infers: bool = False) -> OnnxruntimeRunner:
        inline_external_data(part, self._model.reader())
        try:
            data = Given.of(part).read()
            return OnnxruntimeRunner.of_a_part(data, self._sess_options, self._threads, only_infers)
        except FixupError as error:
            raise Refusal(f"{self._refusal}\n  onnxruntime cannot take over: {error}") from None

    def _inferred_types(self) -> dict[str, Port]:
        """onnxruntime knows the types of its own ops. It needs no weights to tell them."""
        cutter = self._cutter
        made = [name for index in self._live for name in cutter.nodes[index].output if name]
        whole = cutter.cut(self._live, made, self._declared_input)
        for graph in graphs_in(whole.graph):
            del graph.value_info[:]
        initializers = whole.graph.initializer
        for index in reversed(range(len(initializers))):
            tensor = initializers[index]
            if math.prod(tensor.dims) > _MOST_INFERRED_ELEMENTS:
                whole.graph.input.append(
                    onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                )
                del initializers[index]
        if not made:
            return {}
        description = self._in_onnxruntime(whole, only_infers=True).description
        return {port.name: port for port in (*description.inputs, *description.outputs)}

    def _declared_input(self, name: str) -> onnx.ValueInfoProto:
        is_input = any(info.name == name for info in self._cutter.model.graph.input)
        return self._declared[name] if is_input else onnx.ValueInfoProto(name=name)

    def _nodes_that_fall_back(self) -> dict[int, str]:
        cutter, blamed = self._cutter, self._refusal.nodes
        why: dict[int, str] = {}
        for index in self._live:
            node = cutter.nodes[index]
            if reasons := [blamed[name] for name in map(name_of, nested_nodes([node])) if name in blamed]:
                why[index] = reasons[0]
            elif types := [type for type in self._types_of(index) if "string" in type or "map(" in type]:
                why[index] = f"{cutter.label(index)}: it works on {types[0]}"
        if not why:
            return dict.fromkeys([*self._live, -1], str(self._refusal).partition("\n")[0])
        self._spread(why)
        return why

    def _values_of(self, index: int) -> list[str]:
        names = [*sorted(self._cutter.reads[index]), *self._cutter.nodes[index].output]
        return [name for name in names if name in self._inferred]

    def _types_of(self, index: int) -> list[str]:
        return [self._inferred[name].type for name in self._values_of(index)]

    def _spread(self, why: dict[int, str]) -> None:
        """A sequence, an optional or a tensor of a rare type does not cross, so all its nodes fall back."""
        sharing: dict[str, list[int]] = {}
        for index in self._live:
            for name in self._values_of(index):
                if self._inferred[name].type not in _NUMBERS:
                    sharing.setdefault(name, []).append(index)
        unvisited = list(why)
        while unvisited:
            for name in self._values_of(unvisited.pop()):
                for index in sharing.pop(name, ()):
                    if index not in why:
                        why[index] = f"{self._cutter.label(index)}: it works on {self._inferred[name].type}"
                        unvisited.append(index)

    def _parts(self) -> list[list[int]]:
        """Even parts are ours, odd ones onnxruntime's. Each node goes into the earliest that it can."""
        levels: dict[str, int] = {}
        parts: list[list[int]] = [[], []]
        for index in self._live:
            level = max((levels.get(name, 0) for name in self._cutter.reads[index]), default=0)
            level += level % 2 != (index in self._why)
            levels.update(dict.fromkeys(self._cutter.nodes[index].output, level))
            parts += [[] for _ in range(level + 1 - len(parts))]
            parts[level].append(index)
        return parts

    def runner(self, open_part: Open) -> Runner:
        cutter, parts = self._cutter, self._parts()
        crossing = {*self._outputs, *(name for kept in parts for name in cutter.inputs_of(kept))}
        steps: list[Runner] = []
        for level, kept in enumerate(parts):
            outputs = [name for index in kept for name in cutter.nodes[index].output if name in crossing]
            if level == 1:
                outputs += sorted(cutter.stored.intersection(self._outputs))
            if not outputs:
                continue
            part = cutter.cut(kept, outputs, self._info)
            if level % 2:
                self._require_no_frozen_input(part)
                steps.append(self._in_onnxruntime(part))
            else:
                steps.append(open_part(self._model.as_edited(part), options_for_part(self._options, part)))
        declared = self._model.declared
        inputs = [port for port in declared.inputs if port.name not in self._options.input_values]
        return _InTurn(replace(declared, inputs=inputs, defaults=[]), steps)

    def _require_no_frozen_input(self, part: onnx.ModelProto) -> None:
        for name in (info.name for info in part.graph.input):
            if self._options.input_values.get(name) is not None:
                raise Refusal(
                    f"{self._refusal}\n  onnxruntime cannot take over, since input_values fixes '{name}'"
                )

    def _info(self, name: str) -> onnx.ValueInfoProto:
        """An inferred size can be wrong, so only the length of a vector of integers is believed."""
        port = self._inferred.get(name)
        if not port or port.type not in _NUMBERS or self._declared_input(name).HasField("type"):
            return self._declared.get(name) or onnx.ValueInfoProto(name=name)
        # It shows an unknown rank as a scalar.
        shape = [size if isinstance(size, int) else None for size in port.shape or ()] or None
        if shape and (len(shape) > 1 or port.type not in ("tensor(int64)", "tensor(bool)")):
            shape = [None] * len(shape)
        return onnx.helper.make_tensor_value_info(name, _NUMBERS[port.type], shape)


class _InTurn:
    def __init__(self, description: Description, steps: list[Runner]) -> None:
        self.description, self._steps = description, steps
        self._outputs = [port.name for port in description.outputs]
        # Each value goes after the last step that reads it.
        last_reads = {port.name: step for step in steps for port in step.description.inputs}
        self._spent = [
            [name for name, last in last_reads.items() if last is step and name not in self._outputs]
            for step in steps
        ]

    def run(self, feed: Mapping[str, Any], run_options: Any) -> list[Any]:
        values = dict(feed)
        for step, spent in zip(self._steps, self._spent):
            raise_if_terminated(run_options)
            its_feed = {
                port.name: values[port.name] for port in step.description.inputs if port.name in values
            }
            values.update(
                zip((port.name for port in step.description.outputs), step.run(its_feed, run_options))
            )
            for name in spent:
                values.pop(name, None)
        return [copy.deepcopy(values[name]) if name in feed else values[name] for name in self._outputs]
