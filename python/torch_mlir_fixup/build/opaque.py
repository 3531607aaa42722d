"""Ops that change nothing at run time, and that neither torch-mlir nor IREE can see through."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import numpy as np

from torch_mlir_fixup.analysis.rules.torch_scalars import OPAQUE
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.build.loop_forms import opaque_flag
from torch_mlir_fixup.build.small_sizes import LARGEST_SMALL
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TORCH_DTYPES
from torch_mlir_fixup.ir.applied import has_run
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import branch, literal_of
from torch_mlir_fixup.ir.edits import remove_dead_code, rewrite
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.types import BOOL, INT, TensorType, fact_of

FENCED = "fence-joins"
# On the assertions that only serve as fences.
_FENCE = "fixup.fence"
_RARE_SIZE = 13
# What each hidden op of `Opaque` computes.
_VALUES = {"torch.aten.mul.int": 0, "torch.aten.lt.int": True, "torch.aten.gt.int": False}


def hidden(value: Value) -> Value:
    """From our own analysis too, so that a second run leaves it. `value` comes from an op on integers."""
    assert value.producer
    value.producer.attrs[OPAQUE] = True
    return value


def is_fenced(function: Function) -> bool:
    return has_run(FENCED, function)


def remove_opaque_ops(function: Function) -> bool:
    """What only served them is dead afterwards. Returns whether the function had any."""
    if not is_fenced(function):
        return False

    def remove(node: Node, nodes: list[Node]) -> list[Value] | None:
        if _FENCE in node.attrs:
            return []
        if OPAQUE in node.attrs and node.op in _VALUES:
            return [Builder(nodes, node, function.opset).literal(_VALUES[node.op])]
        taken = literal_of(node.operand(0)) if node.op == "torch.prim.If" else None
        if not isinstance(taken, bool):
            return None
        nodes += branch(node, taken).nodes
        return branch(node, taken).outputs

    rewrite(function.body, remove)
    remove_dead_code(function.body)
    function.applied = tuple(name for name in function.applied if not name.endswith(FENCED))
    return True


def where_true(build: Builder, flag: Value, tensor: Value) -> Value:
    """The same tensor from an elementwise op, given a flag that holds."""
    # NumPy lacks some floats. A bool takes the type of the float beside it.
    dtype = tensor.tensor.dtype if tensor.tensor.dtype in TO_NUMPY else "i1"
    zero = Constant.of_array(np.zeros((), TO_NUMPY[str(dtype)]))
    other = build.torch("vtensor.literal", TensorType(dtype, ()), value=zero)
    return build.torch("aten.where.self", tensor.type, flag, tensor, other)


def integer_value() -> Value:
    return Value(INT, fact=fact_of(INT))


class Opaque:
    """For one function. All of them rest on one zero, which `entry` computes at its start."""

    def __init__(self, entry: Builder) -> None:
        self._numbers = itertools.count(2)
        # No range analysis can tell that two trips of `1 - x` lead back to 0.
        trip, bit, self._zero = integer_value(), integer_value(), integer_value()
        body = Block([trip, bit], terminator="torch.prim.Loop.condition")
        inside, going = entry.within(body.nodes), entry.literal(True)
        # Without an effect, IREE would take the loop for a constant and evaluate what follows from it.
        self._check(inside, hidden(inside.torch("aten.eq.int", BOOL, trip, bit)))
        body.outputs = [going, hidden(inside.torch("aten.sub.int", INT, 1, bit))]
        operands = [entry.literal(2), going, entry.literal(0)]
        entry.add("torch.prim.Loop", operands, [self._zero]).blocks = [body]
        self._true = self.truth(entry)
        # For use inside an If. IREE may move an If up past the definition of a later value that it reads.
        self.shared_zero = self.zero(entry)

    def zero(self, build: Builder) -> Value:
        """No two of these can be merged, and none is known to be small."""
        return hidden(build.torch("aten.mul.int", INT, self._zero, LARGEST_SMALL + next(self._numbers)))

    def truth(self, build: Builder) -> Value:
        return hidden(build.torch("aten.lt.int", BOOL, self.zero(build), 1))

    def integer(self, build: Builder, number: Value) -> Value:
        """The same number, which equals no other as far as a compiler knows."""
        return build.torch("aten.sub.int", INT, number, self.zero(build))

    def fence(self, build: Builder) -> None:
        """A check that always holds. IREE launches the kernels before it apart from those behind it."""
        self._check(build, self._true)

    def _check(self, build: Builder, truth: Value) -> None:
        """Its message makes its block differ from every other."""
        build.check(truth, f"{_FENCE} {next(self._numbers)}").attrs[_FENCE] = True

    def empty_if(self, build: Builder, zero: Value) -> None:
        """An If without results. It reads `zero`, so it stays behind the op that makes that."""
        self._never(build, zero, self.fence)

    def unread_tensor(self, build: Builder, variant: int) -> None:
        """A tensor that no run fills or reads. Each variant has a type that a model is unlikely to have."""
        shape = _RARE_SIZE, _RARE_SIZE + variant
        # Some GPUs cannot reduce int64.
        type, sizes = TensorType("si32", shape), build.int_list(*shape)
        room = build.torch("aten.empty.memory_format", type, sizes, TORCH_DTYPES["si32"], *[None] * 4)

        def read(inside: Builder) -> None:
            filled = inside.torch("aten.fill.Scalar", type, room, self._zero)
            largest = inside.torch("aten.item", INT, inside.torch("aten.max", TensorType("si32", ()), filled))
            self._check(inside, inside.torch("aten.lt.int", BOOL, largest, 1))

        self._never(build, self.zero(build), read)

    def _never(self, build: Builder, zero: Value, work: Callable[[Builder], None]) -> None:
        def arm(inside: Builder) -> list[Value]:
            work(inside)
            return []

        build.prim_if(hidden(build.torch("aten.gt.int", BOOL, zero, self._zero)), arm, lambda _: [])

    def copy(self, build: Builder, tensor: Value) -> Value:
        """A kernel of its own writes it, and each of its dynamic sizes is an opaque `integer`."""
        type = tensor.type
        assert isinstance(type, TensorType)
        assert type.shape is not None
        # A slice also keeps the kernel apart from those that compute the tensor.
        for axis in [axis for axis, size in enumerate(type.shape) if not isinstance(size, int)]:
            end = self.integer(build, build.torch("aten.size.int", INT, tensor, axis))
            tensor = build.torch("aten.slice.Tensor", type, tensor, axis, 0, end, 1)
        return where_true(build, opaque_flag(build, self.truth(build)), tensor)
