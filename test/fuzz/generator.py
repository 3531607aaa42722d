"""A Hypothesis strategy for valid ONNX models with nested control flow, each with its feeds."""

from dataclasses import dataclass

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import helper

from fuzz.graph import BOOL, FLOAT, INT, Graph, info, of_rank
from fuzz.ops import grow


@dataclass(repr=False)
class Case:
    """`model` has a signature and false annotations. `oracle` is the same with neither."""

    model: onnx.ModelProto
    oracle: onnx.ModelProto
    feeds: list

    def _repr_pretty_(self, printer, cycle):
        feeds = [{k: v.tolist() if k in ("n", "flag") else v.shape for k, v in f.items()} for f in self.feeds]
        printer.text(f"\n{onnx.printer.to_text(self.model)}\n{feeds}")


def _annotate_falsely(graph, draw, is_main=True):
    shapes = st.lists(st.sampled_from([1, 2, "N", None]), max_size=3)
    for output in [] if is_main else graph.output:
        tensor = output.type.tensor_type
        if tensor.elem_type == FLOAT and not tensor.HasField("shape") and draw(st.booleans()):
            output.CopyFrom(info(output.name, FLOAT, draw(shapes)))
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _annotate_falsely(attribute.g, draw, is_main=False)
        if node.op_type in ("Neg", "Tanh", "Squeeze", "Reshape", "If", "Loop") and draw(st.booleans()):
            graph.value_info.append(info(node.output[0], FLOAT, draw(shapes)))


def _check_softmax_axes(graph):
    """onnxruntime takes any axis for an empty tensor, which the spec forbids. A Gather does not."""
    for node in list(graph.node):
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _check_softmax_axes(attribute.g)
        if node.op_type == "Softmax":
            shape, axis, size = (f"{node.output[0]}.{part}" for part in ("shape", "axis", "size"))
            graph.node.append(helper.make_node("Shape", node.input, [shape]))
            graph.node.append(helper.make_node("Constant", [], [axis], value_int=node.attribute[0].i))
            graph.node.append(helper.make_node("Gather", [shape, axis], [size]))


def _feed(shapes, seed):
    rng = np.random.default_rng(seed)
    sizes = [[1], [2], [0, 1, 2, 3], [1, 2], [1, 3], [0, 2], [1, 1, 2, 5], [3]][seed]
    named = {name: rng.choice(sizes) for name in "NM"}
    feed = {}
    for name, shape in shapes.items():
        actual = [rng.choice(sizes) if size is None else named.get(size, size) for size in shape]
        feed[name] = np.asarray(rng.standard_normal(actual), np.float32)
    return feed | {"n": np.array((1, 3, 0, 2)[seed % 4]), "flag": np.array(seed % 3 != 1)}


@st.composite
def cases(draw, depth=3):
    shape = st.lists(st.sampled_from(["N", None, 1, 2, "M", 3]), min_size=1, max_size=3)
    shapes = {f"x{index}": sizes for index, sizes in enumerate(draw(st.lists(shape, min_size=1, max_size=2)))}
    g = Graph(draw, depth, [of_rank(name, len(sizes)) for name, sizes in shapes.items()], ["n"], ["flag"])
    grow(g, 6)
    outputs = []
    for x in dict.fromkeys([g.tensors[-1], g.tensor()]):
        # A signature has one rank. Declaring only one of a tensor's two rules the other out.
        if len(x.ranks) > 1 and g.pick(1, 1, 1, 0):
            outputs.append(of_rank(g.op("Cast", g.op("Shape", x), to=FLOAT), 1))
            x = of_rank(g.op("Reshape", x, [-1]), 1)
        outputs.append(of_rank(x.name, g.pick(*sorted(x.ranks))))
    controls = [info("n", INT, []), info("flag", BOOL, [])]
    graph = g.finish([*map(info, shapes), *controls], [(x, info) for x in outputs])
    oracle = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
    model = onnx.ModelProto()
    model.CopyFrom(oracle)
    _check_softmax_axes(oracle.graph)
    for declared, sizes in zip(model.graph.input, shapes.values()):
        declared.CopyFrom(info(declared.name, FLOAT, sizes))
    is_stale = draw(st.booleans())
    for declared, x in zip(model.graph.output, outputs):
        # An exporter writes the sizes that it has traced.
        sizes = [g.pick(1, 2, 3) if is_stale else None for _ in range(min(x.ranks))]
        declared.CopyFrom(info(declared.name, FLOAT, sizes))
    if draw(st.booleans()):
        _annotate_falsely(model.graph, draw)
    return Case(model, oracle, [_feed(shapes, seed) for seed in range(8)])
