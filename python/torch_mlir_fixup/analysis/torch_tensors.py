"""Facts for TorchScript's tensor ops, which torch-mlir's own shape refinement types.

Only straight runs of live ops are ever handed to it, with the types their operands really have.
"""

from __future__ import annotations

from functools import cached_property, lru_cache

from torch_mlir_fixup.analysis.rules.call import RULES
from torch_mlir_fixup.analysis.scope import Place, Scope
from torch_mlir_fixup.facts.values import NEVER_READ, UNKNOWN, Fact, Scalar, Sequence, Tensor, is_constant
from torch_mlir_fixup.ir.aliases import unstable_values
from torch_mlir_fixup.ir.constants import Constant
from torch_mlir_fixup.ir.control import CONTROL_FLOW, UNINITIALIZED
from torch_mlir_fixup.ir.effects import has_own_effect, is_in_place
from torch_mlir_fixup.ir.graph import Block, Function, Node, Value
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program
from torch_mlir_fixup.ir.mlir_writer import write_module
from torch_mlir_fixup.ir.types import (
    NONE,
    ListType,
    OptionalType,
    TensorType,
    Type,
    by_value,
    fact_of,
    type_of,
    with_type,
)
from torch_mlir_fixup.native import NativeFailure, run_pipeline

_REFINE = "torch-simplification-pipeline{decompose-complex-ops=false}"
_COPIES = ("torch.copy.to_tensor", "torch.copy.to_vtensor", "torch.tensor_static_info_cast")


class TorchTypes:
    def __init__(self, function: Function) -> None:
        self._function = function
        # The types found for a run of ops. The walk uses them up as it passes the run.
        self._refined: dict[tuple[Scope, Value], Type] = {}

    @cached_property
    def _unstable(self) -> set[Value]:
        return unstable_values(self._function.body)

    @cached_property
    def _worth_refining(self) -> bool:
        return self._function.contains(*CONTROL_FLOW)

    def complete(self, place: Place, scope: Scope, facts: list[Fact]) -> list[Fact]:
        """Add what the written types say, which are promises here, and what refinement finds."""
        node = place.node
        if node.op == UNINITIALIZED and isinstance(node.results[0].type, TensorType):
            return [NEVER_READ]
        if node.op == "torch.tensor.literal":
            weight = Constant.of_attribute(node.attrs["value"])
            facts = [Tensor(weight.dtype, weight.shape)]
        for index, value in enumerate(node.results):
            fact = facts[index]
            if fact is UNKNOWN and is_in_place(node):
                fact = scope[node.operand(0)]
            if value in self._unstable:
                fact = UNKNOWN
            elif fact is UNKNOWN and _is_vague(value.type) and _can_refine(node) and self._worth_refining:
                if (scope, value) not in self._refined:
                    self._refine_run(place, scope)
                fact = fact_of(self._refined.pop((scope, value)))
            facts[index] = with_type(fact, value.type)
        return facts

    def _refine_run(self, place: Place, scope: Scope) -> None:
        probe = _Probe(scope)
        for node in place.block.nodes[place.index :]:
            if node.blocks or node.op == "torch.operator" or any(r in self._unstable for r in node.results):
                break
            if _can_refine(node) or node.op in RULES or node.op.startswith("torch.constant."):
                probe.add(node)
            elif node.results:
                break
        self._refined.update(
            ((scope, value), type) for value, type in probe.result_types(self._function).items()
        )


def _is_vague(type: Type) -> bool:
    return isinstance(type, TensorType) and (type.shape is None or type.dtype is None)


def _can_refine(node: Node) -> bool:
    if not node.op.startswith(("torch.aten.", "torch.prims.", "torch.prim.NumToTensor")):
        return False
    return is_in_place(node) or not has_own_effect(node)


class _Probe:
    """A function made of one run of ops, on value tensors only."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._block = Block(terminator="func.return")
        self._copies: dict[Value, Value] = {}
        self._asked: list[Value] = []

    def add(self, node: Node) -> None:
        if node.op == "torch.prim.RaiseException":
            return
        operands = [self._copy(value) for value in node.operands if value]
        if is_in_place(node) or node.op in _COPIES:
            self._copies.update((result, operands[0]) for result in node.results)
            return
        results = [Value(by_value(result.type)) for result in node.results]
        self._block.nodes.append(Node(node.op, operands, results, node.attrs))
        self._copies.update(zip(node.results, results))
        self._asked += [result for result in node.results if _is_vague(result.type)]

    def _copy(self, value: Value) -> Value:
        if value not in self._copies:
            self._copies[value] = self._outside(self._scope[value], by_value(value.type), value.producer)
        return self._copies[value]

    def _outside(self, fact: Fact, type: Type, producer: Node | None = None) -> Value:
        """Stand-in for a value from before the run: a constant, a list, or a typed argument."""
        result = Value(type)
        if type == NONE or (producer and producer.op == "torch.constant.str"):
            node = Node("torch.constant.none")
            if type != NONE and producer:
                node = Node(producer.op, attrs=producer.attrs)
        elif isinstance(fact, Scalar) and is_constant(fact) and type == type_of(fact):
            number = bool(fact.value) if fact.kind == "bool" else fact.value
            node = Node(f"torch.constant.{fact.kind}", attrs={"value": number})
        elif isinstance(fact, Sequence) and fact.items is not None and isinstance(type, ListType):
            node = Node(
                "torch.prim.ListConstruct", [self._outside(item, type.element) for item in fact.items]
            )
        elif isinstance(type, OptionalType) and getattr(fact, "present", None) in (0, 1):
            content = getattr(fact, "content", None)
            return self._outside(content, type.element) if content else self._outside(fact, NONE)
        else:
            result.type = type_of(fact) or type if isinstance(type, TensorType) else type
            self._block.args.append(result)
            return result
        node.add_result(result)
        self._block.nodes.append(node)
        return result

    def result_types(self, function: Function) -> dict[Value, Type]:
        self._block.outputs = [self._copies[value] for value in self._asked]
        module = write_module([Function("run", self._block, [], [])], function.shell.context)
        refined = _refined_results(module.operation.get_asm(large_resource_limit=0))
        return dict(zip(self._asked, refined or [value.type for value in self._asked]))


@lru_cache(maxsize=256)
def _refined_results(text: str) -> list[Type] | None:
    try:
        module = parse_module(run_pipeline(text.encode(), _REFINE))
    except NativeFailure:
        return None
    return read_program(module.operation).functions[0].declared
