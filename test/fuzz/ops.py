"""The steps that a random graph grows by. Each returns the tensors that it adds."""

from hypothesis import strategies as st
from onnx import helper

from fuzz.graph import BOOL, FLOAT, INT, LARGEST, Tensor, info, of_rank


def grow(g, most):
    for _ in range(g.draw(st.integers(1, most))):
        makers = [elementwise, reshaping, indexing, from_sizes]
        makers += [branches, branches, squeeze_if_one, loop, two_states, scan, containers] * (g.depth > 0)
        g.tensors += [x for x in g.pick(*makers)(g) if max(x.ranks) <= 5]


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
        target = g.op("Concat", g.op("Shape", x), [1], axis=0)
        return [x.shifted(g.op("Reshape", x, target, allowzero=g.pick(0, 1)), 1)]
    if kind == "rows":
        target = g.pick(None, [0, -1], [-1, 1], [2, -1])
        return [of_rank(g.op("Reshape", x, target) if target else g.op("Flatten", x, axis=1), 2)]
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
    kind = g.pick("slice", "concat", "gather", "computed", "windows", "pad", "tile", "filter")
    if kind == "slice":
        bounds = g.pick((0, 1, 1), (1, LARGEST, 1), (0, 2, 1), (-2, 5, 1), (0, -1, 1), (0, LARGEST, 2))
        return [x.shifted(g.op("Slice", x, [bounds[0]], [bounds[1]], [axis], [bounds[2]]))]
    if kind == "computed":
        return [x.shifted(g.op("Slice", x, g.vector(g.integer()), g.vector(g.integer()), [axis]))]
    if kind == "windows":
        # Backends merge the bounds of two windows once they find the sizes equal.
        y, bounds = g.tensor(), (g.vector(g.integer()), [4], [0])
        name = g.op("Add", g.op("Slice", x, *bounds), g.op("Slice", y, *bounds))
        return [Tensor(name, frozenset(max(a, b) for a in x.ranks for b in y.ranks))]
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
    kind, x = g.pick("range", "shape", "zeros", "expand", "noise", "noise"), g.tensor()
    if kind == "noise":
        return noise(g)
    if kind == "shape":
        return [of_rank(g.op("Cast", g.op("Shape", x), to=FLOAT), 1)]
    if kind == "zeros":
        return [x.shifted(g.op("ConstantOfShape", g.op("Shape", x)))]
    count = g.op("Min", g.op("Abs", g.integer()), 4)
    if kind == "range":
        return [of_rank(g.op("Cast", g.op("Range", 0, count, 1), to=FLOAT), 1)]
    return [Tensor(g.op("Expand", x, g.vector(count)), frozenset(max(rank, 1) for rank in x.ranks))]


def noise(g):
    """No two runtimes draw alike, so the result tells only that each draw lies in its range."""
    x, kind = g.tensor(), g.pick("uniform", "normal", "bernoulli", "shaped")
    attrs = g.pick({}, {"seed": 7.0})
    if kind == "uniform":
        drawn = g.op("RandomUniformLike", x, low=2.25, high=2.75, **attrs)
    elif kind == "normal":
        drawn = g.op("RandomNormalLike", x, mean=2.5, scale=0.01, **attrs)
    elif kind == "bernoulli":
        drawn = g.op("Mul", g.op("Bernoulli", g.op("Sigmoid", x), **attrs), 0.5)
    else:
        drawn = g.op("RandomUniform", shape=[1], high=0.5, **attrs)
        return [Tensor(g.op("Add", x, g.op("Floor", drawn)), frozenset(max(rank, 1) for rank in x.ranks))]
    return [x.shifted(g.op("Add", x, g.op("Floor", drawn)))]


def _if(g, condition, then_values, else_values, declare=info):
    graphs = {}
    for key, make in (("then_branch", then_values), ("else_branch", else_values)):
        inner = g.inner()
        graphs[key] = inner.finish([], [(value, declare) for value in make(inner)])
    return g.op("If", condition, results=len(graphs[key].output), **graphs)


def branches(g):
    count, yields = g.pick(1, 1, 2), []

    def arm(inner):
        grow(inner, 2)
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
    grow(body, 2)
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
    grow(body, 2)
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
    kind = g.pick("loop", "if", "split", "edit", "map")
    if kind in ("edit", "map"):
        return _edited_sequence(g, kind)
    if kind == "split":
        x, axis = g.with_axis()
        sequence = g.op("SplitToSequence", x, *g.pick([], [2]), axis=axis)
        return [x.shifted(g.op("SequenceAt", sequence, g.pick(0, -1, g.integers[0])))]

    def appended(inner, sequence):
        grow(inner, 1)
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


def _edited_sequence(g, kind):
    sequence = g.op("SequenceConstruct", *(g.op("Reshape", g.tensor(), [-1]) for _ in range(g.pick(2, 1, 3))))
    if kind == "map":
        body, item = g.inner(), g.fresh()
        body.tensors.append(of_rank(item, 1))
        grow(body, 1)
        graph = body.finish([info(item)], [(body.op("Reshape", body.tensor(), [-1]), info)])
        sequence = g.op("SequenceMap", sequence, body=graph)
    else:
        sequence = g.op("SequenceInsert", sequence, g.op("Reshape", g.tensor(), [-1]), g.pick(0, 1, -1))
        sequence = g.op("SequenceErase", sequence, *g.pick([], [0], [-2]))
    return [of_rank(g.op("ConcatFromSequence", sequence, axis=0), 1)]
