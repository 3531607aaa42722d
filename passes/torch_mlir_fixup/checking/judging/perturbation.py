"""Adds noise of a few units in the last place to each inexact op of an ONNX model, to imitate rounding."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from torch_mlir_fixup.facts.dtypes import FROM_ONNX, INTEGER_RANGES, TO_NUMPY, TO_ONNX
from torch_mlir_fixup.onnx_io.loading import free_names

# An input of the edited model: how large the noise is, in units of the last place.
STRENGTH = "fixup.strength"
# A node of this name fails where no runtime is bound to one result.
TRAP = "fixup.undefined"


def _ops(names: str) -> set[str]:
    return set(names.split())


_PICK_BY_ORDER = _ops("""
    MaxPool GlobalMaxPool ArgMax ArgMin ReduceMax ReduceMin TopK Hardmax NonMaxSuppression Unique Max Min
    Relu Clip""")
_UNDEFINED_FOR_NAN = _PICK_BY_ORDER | _ops("QuantizeLinear DynamicQuantizeLinear")
_EXACT = _PICK_BY_ORDER | _ops("""
    Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Slice Split Concat Pad Gather
    GatherElements GatherND Compress Where Trilu DepthToSpace SpaceToDepth Neg Abs Sign Floor Ceil Round
    Mod Cast CastLike Equal Less LessOrEqual Greater GreaterOrEqual IsNaN IsInf NonZero Range Dropout
    OneHot DequantizeLinear If Loop Scan""")
# Their approximations are exact to the last place of 1, not of their result.
_ABSOLUTE = _ops(
    "Sigmoid Tanh Erf Sin Cos Gelu FastGelu BiasGelu QuickGelu Softplus Mish Elu Selu LogSoftmax"
)
_UNDERFLOWING = _ops("Exp Softmax")
_LINEAR_SUMS = _ops("ReduceSum ReduceMean GlobalAveragePool")
_LONG_SUM = 2**16
_LARGEST_EXACT_WHOLE = 2**20


def perturbed(model: onnx.ModelProto, dtypes: Mapping[str, str], has_traps: bool) -> onnx.ModelProto:
    """`dtypes` holds the element type of each value by name. One that it lacks is left alone."""
    edited = onnx.ModelProto()
    edited.CopyFrom(model)
    # onnxruntime shares buffers between sizes of one name, and a feed may give them two values.
    for info in (*edited.graph.input, *edited.graph.value_info, *edited.graph.output):
        for dim in info.type.tensor_type.shape.dim:
            if dim.HasField("dim_param"):
                dim.ClearField("dim_param")
    stored = {tensor.name for tensor in model.graph.initializer}
    _Perturber(dtypes, has_traps).edit(edited.graph, stored)
    edited.graph.input.append(helper.make_tensor_value_info(STRENGTH, TensorProto.FLOAT, []))
    return edited


class _Perturber:
    def __init__(self, dtypes: Mapping[str, str], has_traps: bool) -> None:
        self._dtypes, self._has_traps = dtypes, has_traps
        self._serials = itertools.count()
        self._nodes: list[onnx.NodeProto] = []
        # Sizes and what follows from them and from constants stay exact.
        self._data: set[str] = set()
        self._noisy: set[str] = set()

    def edit(self, graph: onnx.GraphProto, stored: set[str]) -> None:
        outer, self._nodes = self._nodes, []
        self._data |= {info.name for info in graph.input} - stored
        for node in graph.node:
            is_data = node.op_type not in ("Shape", "Size") and not self._data.isdisjoint(free_names(node))
            for attribute in node.attribute:
                if attribute.type == attribute.GRAPH:
                    self.edit(attribute.g, set())
                elif attribute.name == "accuracy_level":
                    # At level 4, onnxruntime rounds an operand of MatMulNBits to int8.
                    attribute.i = 0
            if is_data:
                self._data.update(filter(None, node.output))
                self._edit_node(node)
            else:
                self._nodes.append(node)
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in self._nodes]
        del graph.node[:]
        graph.node.extend(nodes)
        self._nodes = outer

    def _edit_node(self, node: onnx.NodeProto) -> None:
        if self._has_traps and node.input and self._dtypes.get(node.input[0]) in ("f16", "f32", "f64"):
            self._add_traps(node)
        narrows = node.op_type == "Cast" and self._dtypes.get(node.output[0]) == "f16"
        if node.op_type in _EXACT and not narrows:
            if not self._noisy.isdisjoint(node.input[:1]):
                self._noisy.update(node.output)
            self._nodes.append(node)
            return
        dtype = self._dtypes.get(node.input[0], "") if node.input else ""
        # A sum of float16 is formed in float32, so its operands count as exact.
        for index, name in enumerate(node.input):
            if name in self._data and name not in self._noisy and self._dtypes.get(name) in ("f32", "f64"):
                node.input[index] = self._with_noise(name, self._dtypes[name])
        scale = None
        if node.op_type in _LINEAR_SUMS and dtype == "f32":
            scale = self._scale_of_a_long_sum(node.input[0])
            node.input[0] = self._op("Mul", node.input[0], scale)
        self._nodes.append(node)
        for index, name in enumerate(node.output):
            if (dtype := self._dtypes.get(name, "")) in ("f16", "f32", "f64"):
                node.output[index] = result = self._name()
                result = self._op("Div", result, scale) if scale else result
                result = self._with_absolute_noise(self._with_noise(result, dtype), dtype, node.op_type)
                self._nodes.append(helper.make_node("Identity", [result], [name]))
                self._noisy.add(name)

    def _with_noise(self, value: str, dtype: str) -> str:
        last_place = float(np.finfo(TO_NUMPY[dtype]).eps)
        if dtype == "f16":
            factor = self._random(value, "f32", 1 - last_place, 1 + last_place)
            return self._op("Mul", value, self._cast(factor, dtype))
        # Small whole numbers are exact, and a tie between them is a case that must be right.
        size = self._op("Abs", value)
        has_fraction = self._op("Greater", size, self._op("Floor", size))
        is_large = self._op("Greater", size, self._number(_LARGEST_EXACT_WHOLE, dtype))
        is_inexact = self._cast(self._op("Or", has_fraction, is_large), dtype)
        noise = self._op("Mul", self._noise(value, dtype, last_place), is_inexact)
        return self._op("Mul", value, self._op("Add", noise, self._number(1, dtype)))

    def _with_absolute_noise(self, value: str, dtype: str, op: str) -> str:
        if dtype == "f16" or op not in _ABSOLUTE | _UNDERFLOWING:
            return value
        limits = np.finfo(TO_NUMPY[dtype])
        unit = float(limits.eps) if op in _ABSOLUTE else 64 * float(limits.tiny)
        return self._op("Add", value, self._noise(value, dtype, unit))

    def _scale_of_a_long_sum(self, terms: str) -> str:
        """Noise does not move the drift of a long sum. Scaling its terms, and its result back, does."""
        is_long = self._op("Greater", self._cast(self._op("Size", terms), "f32"), self._number(_LONG_SUM))
        change = self._op("Mul", self._cast(is_long, "f32"), self._random(self._number(0), "f32", 0.1, 0.4))
        return self._op("Sub", self._number(1), change)

    def _add_traps(self, node: onnx.NodeProto) -> None:
        is_cast = node.op_type == "Cast"
        target = FROM_ONNX.get(helper.get_node_attr_value(node, "to"), "") if is_cast else ""
        if node.op_type in _UNDEFINED_FOR_NAN:
            for name in node.input if node.op_type in ("Max", "Min") else node.input[:1]:
                value = self._cast(name, "f32")
                is_number = self._op(
                    "Or",
                    self._op("Less", value, self._number(1)),
                    self._op("Greater", value, self._number(0)),
                )
                self._trap_unless(is_number)
        elif target in INTEGER_RANGES and target != "i1":
            value, (low, high) = self._cast(node.input[0], "f32"), INTEGER_RANGES[target]
            is_above = self._op("Greater", value, self._number(low - 1))
            self._trap_unless(self._op("And", is_above, self._op("Less", value, self._number(high + 1))))

    def _trap_unless(self, condition: str) -> None:
        """An index out of range gets out of a branch or a loop, which a flag would not."""
        count = self._op("ReduceSum", self._cast(self._op("Not", condition), "f32"), keepdims=0)
        operands = [self._number([0]), self._cast(count, "si64")]
        result = self._name()
        self._nodes.append(helper.make_node("Gather", operands, [result], f"{TRAP}.{result}"))

    def _noise(self, like: str, dtype: str, unit: float) -> str:
        scale = self._op("Mul", self._cast(STRENGTH, dtype), self._number(unit, dtype))
        return self._op("Mul", self._random(like, dtype, -1, 1), scale)

    def _random(self, like: str, dtype: str, low: float, high: float) -> str:
        range_of_values = {"low": float(low), "high": float(high)}
        seed = float(next(self._serials) * 7919 % 2**24 + 1)
        return self._op("RandomUniformLike", like, dtype=TO_ONNX[dtype], seed=seed, **range_of_values)

    def _number(self, value: Any, dtype: str = "f32") -> str:
        return self._op("Constant", value=numpy_helper.from_array(np.array(value, TO_NUMPY[dtype])))

    def _cast(self, value: str, dtype: str) -> str:
        return self._op("Cast", value, to=TO_ONNX[dtype])

    def _op(self, op: str, *operands: str, **attributes: Any) -> str:
        result = self._name()
        self._nodes.append(helper.make_node(op, operands, [result], **attributes))
        return result

    def _name(self) -> str:
        return f"fixup.perturbed.{next(self._serials)}"
