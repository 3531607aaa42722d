"""A Hypothesis strategy for valid ONNX models with nested control flow.

A tensor is tracked only by the ranks that it may have. Sizes are left to chance, so some feeds make the
original fail, and some branches can never succeed.
"""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import onnx
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
LARGEST = 2**63 - 1


@dataclass(frozen=True)
class Tensor:
    name: str
    ranks: frozenset

    def shifted(self, name, by=0):
        return Tensor(name, frozenset(max(rank + by, 0) for rank in self.ranks))


def of_rank(name, rank):
    return Tensor(name, frozenset([rank]))


def info(name, dtype=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


@dataclass
class Graph:
    """A graph under construction, with the values that are in scope."""

    draw: object
    depth: int
    tensors: list
    integers: list
    conditions: list
    names: object = field(default_factory=itertools.count)
    nodes: list = field(default_factory=list)

    def inner(self):
        scope = {name: list(getattr(self, name)) for name in ("tensors", "integers", "conditions")}
        return replace(self, depth=self.depth - 1, nodes=[], **scope)

    def pick(self, *options):
        return options[self.draw(st.integers(0, len(options) - 1))]

    def fresh(self):
        return f"v{next(self.names)}"

    def op(self, op, *inputs, results=None, **attrs):
        operands = [self.operand(item) for item in inputs]
        outputs = [self.fresh() for _ in range(results or 1)]
        self.nodes.append(helper.make_node(op, operands, outputs, outputs[0], **attrs))
        return outputs if results else outputs[0]

    def operand(self, item):
        if isinstance(item, str | Tensor):
            return getattr(item, "name", item)
        dtype = {bool: np.bool_, float: np.float32}.get(type(item), np.int64)
        return self.op("Constant", value=numpy_helper.from_array(np.array(item, dtype)))

    def tensor(self):
        """Recent ones are likelier, so that ops form chains."""
        return self.pick(*self.tensors[-1:] * 3, *self.tensors[::-1])

    def with_axis(self):
        x = self.tensor()
        if max(x.ranks) == 0:
            x = x.shifted(self.op("Unsqueeze", x, [0]), 1)
        rank = self.pick(max(min(x.ranks), 1), max(min(x.ranks), 1), max(x.ranks))
        return x, self.pick(*range(rank), -1)

    def size(self, x, axis):
        return self.op("Gather", self.op("Shape", x), axis)

    def vector(self, integer):
        return self.op("Unsqueeze", integer, [0])

    def total(self, x):
        return self.op("ReduceSum", x, keepdims=0)

    def integer(self, nested=False):
        kind = self.pick("size", "constant", "known", "rank", "count", *["arithmetic"] * 2 * (not nested))
        if kind == "size":
            return self.size(*self.with_axis())
        if kind == "constant":
            return self.operand(self.pick(1, 0, 2, 3, -1))
        if kind == "known":
            return self.pick(*self.integers[::-1])
        if kind in ("rank", "count"):
            return self.op("Size", self.op("Shape", self.tensor()) if kind == "rank" else self.tensor())
        op = self.pick("Add", "Sub", "Mul", "Min", "Max", "Div", "Mod")
        left = self.integer(True)
        return self.op(op, left, self.pick(2, 3) if op in ("Div", "Mod") else self.integer(True))

    def condition(self, nested=False):
        kind = self.pick(
            "known", "compare", "compare", "known", "data", "constant", *["logic"] * (not nested)
        )
        if kind == "known":
            return self.pick(*self.conditions[::-1])
        if kind == "constant":
            return self.operand(self.pick(True, False))
        if kind == "data":
            # The threshold is one that rounding cannot cross.
            result = self.op("Greater", self.total(self.op("Sign", self.pick(*self.tensors[:1]))), 0.5)
        elif kind == "compare":
            result = self.op(self.pick("Equal", "Less", "GreaterOrEqual"), self.integer(), self.integer())
        elif (op := self.pick("Not", "And", "Or", "Xor")) == "Not":
            result = self.op(op, self.condition(True))
        else:
            result = self.op(op, self.condition(True), self.condition(True))
        self.conditions.append(result)
        return result

    def grow(self, most):
        for _ in range(self.draw(st.integers(1, most))):
            makers = [elementwise, reshaping, indexing, from_sizes]
            makers += [branches, branches, squeeze_if_one, loop, two_states, scan, containers] * (
                self.depth > 0
            )
            self.tensors += [x for x in self.pick(*makers)(self) if max(x.ranks) <= 5]

    def finish(self, inputs, outputs):
        """`outputs` are pairs of a value and a function from its name to its `ValueInfoProto`."""
        infos = [declare(self.op("Identity", value)) for value, declare in outputs]
        return helper.make_graph(self.nodes, self.fresh(), inputs, infos)


def elementwise(g):
    x, kind = g.tensor(), g.pick("unary", "number", "partner", "softmax", "where")
    if kind == "unary":
        return [x.shifted(g.op(g.pick("Neg", "Relu", "Tanh", "Abs"), x))]
    if kind == "number":
        return [x.shifted(g.op("Add", x, g.op("Cast", g.integer(), to=FLOAT)))]
    if kind == "softmax":
        x, axis = g.with_axis()
        return [x.shifted(g.op("Softmax", x, axis=axis))]
    y = g.tensor()
    name = g.op("Where", g.condition(), x, y) if kind == "where" else g.op(g.pick("Add", "Max"), x, y)
    return [Tensor(name, frozenset(max(a, b) for a in x.ranks for b in y.ranks))]


def reshaping(g):
    x, axis = g.with_axis()
    kind = g.pick("flat", "unsqueeze", "reduce", "total", "transpose", "append", "rows", "squeeze", "target")
    if kind == "flat":
        return [of_rank(g.op("Reshape", x, [-1]), 1)]
    if kind == "unsqueeze":
        return [x.shifted(g.op("Unsqueeze", x, [axis]), 1)]
    if kind == "reduce":
        keep = g.pick(0, 1)
        # onnxruntime mishandles a negative axis of an empty tensor.
        return [x.shifted(g.op("ReduceSum", x, [max(axis, 0)], keepdims=keep), keep - 1)]
    if kind == "total":
        return [of_rank(g.total(x), 0)]
    if kind == "transpose":
        rank = g.pick(*sorted(x.ranks - {0}))
        return [of_rank(g.op("Transpose", x, perm=[*range(1, rank), 0]), rank)]
    if kind == "append":
        return [x.shifted(g.op("Reshape", x, g.op("Concat", g.op("Shape", x), [1], axis=0), allowzero=1), 1)]
    if kind == "rows":
        return [of_rank(g.op("Flatten", x, axis=1) if g.pick(1, 0) else g.op("Reshape", x, [0, -1]), 2)]
    if kind == "squeeze" and g.depth > 0 and g.pick(0, 1):
        # Only a model with control flow gets this Squeeze repaired, so it is fed by an If.
        [same] = _if(g, g.condition(), lambda _: [x], lambda inner: [inner.op("Neg", x)])
        return [Tensor(g.op("Squeeze", same), frozenset(range(max(x.ranks) + 1)))]
    if kind == "squeeze" or g.depth <= 0:
        return [x.shifted(g.op("Squeeze", x, [axis]), -1)]
    target = _if(g, g.condition(), lambda _: [[-1]], lambda _: [[1, -1]], lambda name: info(name, INT))[0]
    return [Tensor(g.op("Reshape", x, target), frozenset([1, 2]))]


def indexing(g):
    x, axis = g.with_axis()
    kind = g.pick("slice", "concat", "gather", "computed", "pad", "tile", "filter")
    if kind == "slice":
        bounds = g.pick((0, 1, 1), (1, LARGEST, 1), (0, 2, 1), (-2, 5, 1), (0, -1, 1), (0, LARGEST, 2))
        return [x.shifted(g.op("Slice", x, [bounds[0]], [bounds[1]], [axis], [bounds[2]]))]
    if kind == "computed":
        return [x.shifted(g.op("Slice", x, g.vector(g.integer()), g.vector(g.integer()), [axis]))]
    if kind == "concat":
        return [x.shifted(g.op("Concat", x, g.op(g.pick("Neg", "Tanh"), x), axis=axis))]
    if kind == "gather":
        return [x.shifted(g.op("Gather", x, g.pick(0, -1, 1), axis=axis), -1)]
    rank = g.pick(*sorted(x.ranks - {0}))
    if kind == "pad":
        return [of_rank(g.op("Pad", x, [0] * (2 * rank - 1) + [1]), rank)]
    if kind == "tile":
        return [of_rank(g.op("Tile", x, [2] + [1] * (rank - 1)), rank)]
    flat = g.op("Reshape", g.tensors[0], [-1])
    picks = g.op("Reshape", g.op("NonZero", g.op("Greater", flat, 0.0)), [-1])
    return [of_rank(g.op("Gather", flat, picks), 1)]


def from_sizes(g):
    kind, x = g.pick("range", "shape", "zeros", "expand"), g.tensor()
    if kind == "shape":
        return [of_rank(g.op("Cast", g.op("Shape", x), to=FLOAT), 1)]
    if kind == "zeros":
        return [x.shifted(g.op("ConstantOfShape", g.op("Shape", x)))]
    count = g.op("Min", g.op("Abs", g.integer()), 4)
    if kind == "range":
        return [of_rank(g.op("Cast", g.op("Range", 0, count, 1), to=FLOAT), 1)]
    return [Tensor(g.op("Expand", x, g.vector(count)), frozenset(max(rank, 1) for rank in x.ranks))]


def _if(g, condition, then_values, else_values, declare=info):
    graphs = {}
    for key, make in (("then_branch", then_values), ("else_branch", else_values)):
        inner = g.inner()
        graphs[key] = inner.finish([], [(value, declare) for value in make(inner)])
    return g.op("If", condition, results=len(graphs[key].output), **graphs)


def branches(g):
    count, yields = g.pick(1, 1, 2), []

    def arm(inner):
        inner.grow(2)
        yields.append([inner.tensor() for _ in range(count)])
        return yields[-1]

    condition = g.condition()
    names = _if(g, g.vector(condition) if g.pick(0, 1) else condition, arm, arm)
    return [Tensor(name, a.ranks | b.ranks) for name, a, b in zip(names, *yields)]


def squeeze_if_one(g):
    x, axis = g.with_axis()
    g.conditions.append(is_one := g.op("Equal", g.size(x, axis), 1))
    [name] = _if(g, is_one, lambda inner: [inner.op("Squeeze", x, [axis])], lambda _: [x])
    return [Tensor(name, x.ranks | x.shifted("", -1).ranks)]


def _loop(g, initial, declare, step):
    """`step` gives the carried value's next value and the scan outputs."""
    limit = g.pick("input", "computed", 3, 1, 0, LARGEST, "")
    if limit in ("input", "computed"):
        limit = g.integers[0] if limit == "input" else g.op("Min", g.integer(), 4)
    unbounded = limit in (LARGEST, "")
    start = g.pick(True, g.condition, *[""] * (not unbounded))
    start = start() if callable(start) else start
    body, (trip, going, carried) = g.inner(), [g.fresh() for _ in range(3)]
    body.integers.append(trip)
    body.conditions.append(going)
    following, rows = step(body, carried)
    goes_on = g.pick(going, body.condition) if start != "" else going
    goes_on = goes_on() if callable(goes_on) else goes_on
    if unbounded:
        goes_on = body.op("And", goes_on, body.op("Less", trip, g.pick(2, g.integers[0])))
    inputs = [info(trip, INT, []), info(going, BOOL, []), declare(carried)]
    graph = body.finish(inputs, [(goes_on, lambda name: info(name, BOOL, [])), (following, declare), *rows])
    return g.op("Loop", limit, start, initial, results=1 + len(rows), body=graph)


def _next_state(body, state):
    """Mostly of the same rank, since a loop is refused otherwise."""
    body.tensors.append(state)
    body.grow(2)
    kind, x = body.pick("add", "add", "grow", "shrink", "any"), body.tensor()
    if kind == "any" and (x.ranks == state.ranks or body.pick(0, 0, 1)):
        return x
    if kind == "add" or min(state.ranks) == 0:
        return body.op("Tanh", body.op("Add", state, body.op("Mul", body.total(x), 0.1)))
    if kind == "shrink":
        return body.op("Slice", state, [1], [LARGEST], [0])
    return body.op("Concat", state, body.op("Slice", body.op("Neg", state), [0], [1], [0]), axis=0)


def loop(g):
    x, rows = g.tensor(), g.pick("none", "scalar", "any")

    def step(body, carried):
        following = _next_state(body, x.shifted(carried))
        if rows == "scalar":
            return following, [(body.total(body.tensor()), lambda name: info(name, FLOAT, []))]
        return following, [(body.tensor(), info)] * (rows == "any")

    last, *stacks = _loop(g, x, info, step)
    # After no trips, onnxruntime gives an undeclared scan output a shape of its own choosing.
    stacks = [g.op("Reshape", stack, [-1]) if rows == "any" else stack for stack in stacks]
    return [x.shifted(last), *(of_rank(stack, 1) for stack in stacks)][:: g.pick(1, -1)]


def two_states(g):
    """Backends pack the tensors that a body yields into one buffer."""
    body, (trip, going, *carried) = g.inner(), [g.fresh() for _ in range(4)]
    states = [g.tensor(), g.tensor()]
    following = [(_next_state(body, x.shifted(name)), info) for x, name in zip(states, carried)]
    inputs = [info(trip, INT, []), info(going, BOOL, []), *map(info, carried)]
    graph = body.finish(inputs, [(going, lambda name: info(name, BOOL, [])), *following])
    a, b = (g.op("Reshape", x, [-1]) for x in g.op("Loop", g.integers[0], "", *states, results=2, body=graph))
    return [of_rank(g.op("Concat", a, b, axis=0), 1)]


def _with_one_more_row(g, x, axis):
    shape = g.op("Shape", x)
    return g.op("Concat", x, g.op("ConstantOfShape", g.op("ScatterElements", shape, [axis], [1])), axis=axis)


def scan(g):
    (x, axis), state = g.with_axis(), g.tensor()
    # onnxruntime crashes on a Scan of no trips, so the axis gets one more row.
    x = x.shifted(_with_one_more_row(g, x, axis))
    body, (carried, row) = g.inner(), [g.fresh() for _ in range(2)]
    body.tensors.append(item := x.shifted(row, -1))
    body.grow(2)
    following = body.op("Tanh", body.op("Add", carried, body.op("Mul", body.total(body.tensor()), 0.1)))
    output = body.op("Add", item, body.total(carried))
    graph = body.finish([info(carried), info(row)], [(following, info), (output, info)])
    options = {
        "scan_input_axes": [axis],
        "scan_input_directions": [g.pick(0, 1)],
        "scan_output_axes": [g.pick(0, -1)],
        "scan_output_directions": [g.pick(0, 1)],
    }
    last, stack = g.op("Scan", state, x, results=2, body=graph, num_scan_inputs=1, **options)
    return [state.shifted(last), x.shifted(stack)][:: g.pick(1, -1)]


def _sequence_info(name):
    return helper.make_tensor_sequence_value_info(name, FLOAT, None)


def containers(g):
    kind = g.pick("loop", "if", "split")
    if kind == "split":
        x, axis = g.with_axis()
        sequence = g.op("SplitToSequence", x, *g.pick([], [2]), axis=axis)
        return [x.shifted(g.op("SequenceAt", sequence, g.pick(0, -1, g.integers[0])))]

    def appended(inner, sequence):
        inner.grow(1)
        return inner.op("SequenceInsert", sequence, inner.op("Reshape", inner.tensor(), [-1]))

    first = (
        g.op("SequenceEmpty")
        if g.pick(0, 1)
        else g.op("SequenceConstruct", g.op("Reshape", g.tensor(), [-1]))
    )
    if kind == "loop":
        [sequence] = _loop(g, first, _sequence_info, lambda body, carried: (appended(body, carried), []))
    else:
        [sequence] = _if(
            g, g.condition(), lambda arm: [appended(arm, first)], lambda _: [first], _sequence_info
        )
    g.integers.append(g.op("SequenceLength", sequence))
    stacked = g.pick(0, 0, 1)
    return [of_rank(g.op("ConcatFromSequence", sequence, axis=0, new_axis=stacked), 1 + stacked)]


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
    g.grow(6)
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
    for declared, sizes in zip(model.graph.input, shapes.values()):
        declared.CopyFrom(info(declared.name, FLOAT, sizes))
    for declared, x in zip(model.graph.output, outputs):
        declared.CopyFrom(info(declared.name, FLOAT, [None] * min(x.ranks)))
    if draw(st.booleans()):
        _annotate_falsely(model.graph, draw)
    return Case(model, oracle, [_feed(shapes, seed) for seed in range(8)])
