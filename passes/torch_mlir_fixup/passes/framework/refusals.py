"""Explains why an If or a loop has no ranked type."""

from __future__ import annotations

from collections.abc import Collection

from torch_mlir_fixup.analysis.lookahead import ranks_differ
from torch_mlir_fixup.analysis.origins import describe_source, sizing_flags, way_out
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.facts.values import Scalar, Tensor, describe
from torch_mlir_fixup.ir.control import CONTROL_FLOW, IFS, LoopView, branch
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.framework.unit import Unit


def require_ranks(unit: Unit, spared: Collection[Node] = ()) -> None:
    """Refuse the first If or loop that a tensor of unknown rank passes through."""

    def visit(nodes: list[Node]) -> None:
        for node in nodes:
            stays = node.kind in CONTROL_FLOW and node not in spared
            if stays and node.kind not in IFS:
                _check_carried(unit, LoopView(node))
            for block in node.blocks:
                visit(block.nodes)
            for index, result in enumerate(node.results if stays else ()):
                if _is_unranked(result) and node.kind in IFS:
                    raise _refuse_if(unit, node, index)
                if _is_unranked(result):
                    raise _refuse_blind(unit, node, result)

    visit(unit.function.body.nodes)


def _is_unranked(value: Value) -> bool:
    return isinstance(value.fact, Tensor) and value.fact.shape is None


def _refuse_if(unit: Unit, node: Node, index: int) -> Refusal:
    then_value, else_value = (branch(node, taken).outputs[index] for taken in (True, False))
    condition = node.operand(0)
    blind = next(filter(_is_unranked, (then_value, else_value)), None)
    problem = "its branches yield different ranks, and no proof prunes one of them"
    if blind or not ranks_differ(then_value.fact, else_value.fact):
        problem = "a branch yields a tensor of unknown rank"
    return Refusal(
        f"cannot repair {node.label}: {problem}\n"
        f"  result {index} is {describe(then_value.fact)} in the then branch, "
        f"and {describe(else_value.fact)} in the else branch\n"
        f"  condition: {describe_source(unit.function, condition)}\n"
        f"  way out: {_rank_advice(unit, blind) if blind else way_out(unit.function, condition)}",
        node.location,
    )


def _check_carried(unit: Unit, loop: LoopView) -> None:
    for index, (initial, arg) in enumerate(zip(loop.initial, loop.carried_args)):
        if _is_unranked(arg) and not _is_unranked(initial):
            after = unit.findings.first_yields.get(loop.node, [])[index:]
            if after and isinstance(after[0], Tensor) and after[0].shape is None:
                continue
            found = "and changes later"
            if after and ranks_differ(after[0], initial.fact):
                found = f"and {describe(after[0])} after the first"
            raise Refusal(
                f"cannot repair {loop.node.label}: carried value {index} changes rank between iterations\n"
                f"  it is {describe(initial.fact)} before the first iteration, {found}\n"
                "  way out: give the initial value the rank that the body yields, in the model",
                loop.node.location,
            )


def _refuse_blind(unit: Unit, node: Node, value: Value) -> Refusal:
    loop, index = LoopView(node), node.results.index(value)
    sources = [*loop.initial[index : index + 1], (loop.carried_yields + loop.scan_yields)[index]]
    return Refusal(
        f"cannot repair {node.label}: result {index} has an unknown rank\n"
        f"  way out: {_rank_advice(unit, next(filter(_is_unranked, sources), value))}",
        node.location,
    )


def _rank_advice(unit: Unit, value: Value) -> str:
    """Go back to where the rank was lost."""
    while (
        value.producer
        and not value.producer.blocks
        and (source := next(filter(_is_unranked, value.producer.reads()), None))
    ):
        value = source
    if not value.producer:
        flag = " ".join(sizing_flags(unit.function, value)) or "--input-shape"
        return f"the rank is lost at '{value.name}'; state it with {flag}"
    flags = []
    for operand in filter(None, reversed(value.producer.operands)):
        flags += sizing_flags(unit.function, operand)
    fix = "freeze its operands with --input-value, or declare its type in the model"
    fix = f"fix the sizes it depends on, such as {flags[0]}" if flags else fix
    return f"the rank is lost at {value.producer.label}; {fix}"


def _require_ranks_inside(unit: Unit, node: Node) -> None:
    """An op of another domain may have a lowering of the user's own that needs no rank."""
    for inner in (
        inner for block in node.blocks for inner in block.nodes if inner.is_onnx and not inner.domain
    ):
        for value in filter(_is_unranked, filter(None, inner.operands)):
            raise Refusal(
                f"cannot convert {node.label}: {inner.label} inside it reads a tensor of unknown rank\n"
                f"  way out: {_rank_advice(unit, value)}",
                node.location,
            )


def require_convertible(unit: Unit, op: str) -> None:
    unit.commit_types()
    require_tensor_results(unit, op)


def require_tensor_results(unit: Unit, op: str, spared: Collection[Node] = ()) -> None:
    """Refuse a node of this kind that has a result which no backend can carry."""
    require_ranks(unit, spared)
    for node in unit.function.body.walk():
        if node.kind != op or node in spared:
            continue
        _require_ranks_inside(unit, node)
        for index, result in enumerate(node.results):
            if not isinstance(result.fact, Tensor | Scalar):
                raise Refusal(
                    f"cannot convert {node.label}: result {index} ({describe(result.fact)}) "
                    "cannot become a tensor, because it enters or leaves the model, "
                    "or holds tensors that differ in rank or in two sizes\n"
                    "  way out: concatenate or unwrap it in the model, or write ONNX with -o FILE.onnx",
                    node.location,
                )
