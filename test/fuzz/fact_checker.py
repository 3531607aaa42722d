"""Steps through a function with onnxruntime, one op at a time, and holds every fact against the values."""

import itertools
import operator
from functools import cache

import numpy as np
from onnx import helper

from support.running import session
from torch_mlir_fixup.facts import dims
from torch_mlir_fixup.facts.values import Sequence, Tensor
from torch_mlir_fixup.ir.control import LoopView, branch

_DERIVED = {
    "is_zero": lambda a: int(a == 0),
    "non_negative": lambda a: int(a >= 0),
    "min": min,
    "max": max,
    "floor_div": operator.floordiv,
    "mod": operator.mod,
}


class InvalidRun(Exception):
    """onnxruntime lets an empty tensor of another shape into a stack, which the spec forbids."""


def _stack(items, axis=0):
    if len({item.shape for item in items}) > 1:
        raise InvalidRun
    return np.stack(items, axis)


def _split(x, size=1, axis=0):
    return np.split(x, range(int(size), x.shape[axis], int(size)), axis) if x.shape[axis] else []


_SEQUENCE_OPS = {
    "SequenceEmpty": list,
    "SequenceConstruct": lambda *items: list(items),
    "SequenceInsert": lambda items, item, at=None: (
        [*items, item] if at is None else [*items[:at], item, *items[at:]]
    ),
    "SequenceErase": lambda items, at=-1: [*items[:at], *items[at:][1:]],
    "SequenceAt": lambda items, position: items[position],
    "SequenceLength": lambda items: np.array(len(items)),
    "SplitToSequence": _split,
    "ConcatFromSequence": lambda items, axis, new_axis=0: (_stack if new_axis else np.concatenate)(
        items, axis
    ),
}


@cache
def _one_op(op, attrs, dtypes):
    inputs = [
        helper.make_tensor_value_info(f"x{i}", helper.np_dtype_to_tensor_dtype(t), None)
        for i, t in enumerate(dtypes)
    ]
    node = helper.make_node(op, [info.name for info in inputs], ["y"], **dict(attrs))
    graph = helper.make_graph([node], op, inputs, [helper.make_empty_tensor_value_info("y")])
    return session(helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)]))


def evaluate(dim, known):
    """The run-time value of a symbolic integer, or None if a symbol in it has not been seen."""
    total = 0
    for monomial, factor in dims.all_terms(dim):
        for symbol in monomial:
            if (value := _symbol_value(symbol, known)) is None:
                return None
            factor *= value
        total += factor
    return total


def _symbol_value(symbol, known):
    if symbol.kind == "select" and (taken := evaluate(symbol.args[0], known)) is not None:
        value = evaluate(symbol.args[1 if taken else 2], known)
    else:
        args = [evaluate(arg, known) for arg in symbol.args]
        value = _DERIVED[symbol.kind](*args) if args and None not in args else None
    return known.get(symbol) if value is None else value


def assert_integer(dim, actual, known, where):
    low, high = dims.bounds(dim)
    assert low <= actual <= high, f"{where}: {actual} is outside {low}..{high}"
    stated = evaluate(dim, known)
    assert stated in (None, actual), f"{where}: {actual} is stated to be {stated}"
    if stated is None and dim.symbol:
        known[dim.symbol] = actual


def assert_fact(fact, actual, known, where):
    if isinstance(fact, Sequence):
        assert_integer(fact.length, len(actual), known, where)
        for index, item in enumerate(actual):
            assert_fact(fact.items[index], item, known, where) if fact.items else None
            assert fact.pattern.shape is None or len(fact.pattern.shape) == item.ndim, where
            for dim, size in zip(fact.pattern.shape or (), item.shape):
                assert_integer(dim, size, known, where) if dim is not None else None
    if isinstance(fact, Tensor) and fact.shape is not None:
        assert len(fact.shape) == actual.ndim, f"{where}: {actual.shape} is stated to be {fact.shape}"
        for dim, size in zip(
            [*fact.shape, *(fact.integers or ())], [*actual.shape, *actual.ravel().tolist()]
        ):
            assert_integer(dim, size, known, where)
        assert fact.fill is None or (actual == fact.fill).all(), where
        if fact.constant is not None:
            np.testing.assert_allclose(fact.constant, actual, rtol=1e-4, atol=1e-6, err_msg=where)


class FactChecker:
    def __init__(self, findings):
        self._findings, self._values = findings, {}

    def block(self, block, arguments, known):
        self._bind(block.args, arguments, known)
        for node in block.nodes:
            operands = [value and self._values[value] for value in node.operands]
            self._bind(node.results, self._node(node, operands, known), known)
        return [self._values[value] for value in block.outputs]

    def _bind(self, values, arrays, known):
        for value, array in zip(values, arrays):
            self._values[value] = array
            if value not in self._findings.doubtful and array is not None:
                assert_fact(value.fact, array, known, value.name)

    def _node(self, node, operands, known):
        op = node.op.removeprefix("onnx.")
        if op == "If":
            taken, verdict = bool(operands[0].item()), self._findings.verdicts.get(node)
            assert not verdict or verdict.taken == taken, f"{node.label} is pruned wrongly: {verdict}"
            return self.block(branch(node, taken), [], known)
        if op in ("Loop", "Scan"):
            return (self._loop if op == "Loop" else self._scan)(node, operands, known)
        if op == "SequenceMap":
            return [[self.block(node.blocks[0], [item], dict(known))[0] for item in operands[0]]]
        if op in ("Constant", "Identity"):
            return operands or [node.attrs["value"].small_array()]
        if op in _SEQUENCE_OPS:
            return [_SEQUENCE_OPS[op](*operands, **node.attrs)]
        if any(operand is None for operand in operands):
            return [np.zeros(0, np.float32)]
        opened = _one_op(op, tuple(node.attrs.items()), tuple(operand.dtype for operand in operands))
        return opened.run(None, {f"x{index}": np.asarray(operand) for index, operand in enumerate(operands)})

    def _loop(self, node, operands, known):
        loop, (limit, going, *carried), rows = LoopView(node), operands, []
        for trip in itertools.count() if limit is None else range(limit):
            if going is not None and not going:
                break
            # What one trip learns about its symbols does not hold on the next.
            going, *yields = self.block(loop.body, [np.array(trip), np.array(True), *carried], dict(known))
            carried = yields[: loop.count]
            rows.append(yields[loop.count :])
        assert self._findings.trips.get(node, len(rows)) == len(rows), f"{node.label} has other trips"
        # After no trips, the spec leaves open the shape of a scan output that declares none.
        empty = [np.zeros(0, np.float32) if stack.tensor.rank == 1 else None for stack in loop.scan_results]
        return carried + ([_stack(column) for column in zip(*rows)] if rows else empty)

    def _scan(self, node, operands, known):
        loop, (state, source), rows = LoopView(node), operands, []
        items = np.moveaxis(source, loop.scan_option("scan_input_axes", 0), 0)
        for item in items[:: -1 if loop.scan_option("scan_input_directions", 0) else 1]:
            state, row = self.block(loop.body, [state, np.asarray(item)], dict(known))
            rows.append(row)
        rows = rows[:: -1 if loop.scan_option("scan_output_directions", 0) else 1]
        return [state, _stack(rows, loop.scan_option("scan_output_axes", 0))]
