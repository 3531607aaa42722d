"""Error messages for what torch-mlir and IREE cannot compile. Each names the nodes and a way out."""

from __future__ import annotations

import shlex

from torch_mlir_fixup.backends.iree.dispatches import RejectedKernel
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.ir.graph import Node, Program
from torch_mlir_fixup.ir.types import TensorType
from torch_mlir_fixup.native import NativeFailure
from torch_mlir_fixup.passes.framework.report import WAY_OUT, Report, Unsupported


def _tensor_inputs(program: Program) -> list[tuple[str, TensorType]]:
    arguments = [arg for function in program.functions if function.public for arg in function.body.args]
    return [(arg.name, arg.type) for arg in arguments if isinstance(arg.type, TensorType)]


_AROUND_A_NODE = (
    "write that node in other ops, in a file for --load; "
    "or open the ONNX model in torch_mlir_fixup.runtime.InferenceSession, which leaves it to onnxruntime"
)


def unranked_inputs(program: Program) -> list[str]:
    unranked = [name for name, type in _tensor_inputs(program) if type.shape is None]
    return [
        f"input '{name}' declares no rank, which torch-mlir needs: "
        f"give it as in --input-shape {shlex.quote(name + '=?,?')}, with a ? for each axis"
        for name in (unranked if program.source else ())
    ]


def of_unsupported_ops(program: Program, report: Report, failure: NativeFailure | None = None) -> Refusal:
    lines = [str(failure)] if failure else []
    lines += ["these ops will not lower:", *map(str, report.unsupported), WAY_OUT, *unranked_inputs(program)]
    nodes = {
        node.name: f"{node.label}: {entry.reason}"
        for entry in report.unsupported
        for node in _nodes_of(entry, program)
    }
    return Refusal("\n  ".join(lines), nodes=nodes)


def _nodes_of(entry: Unsupported, program: Program) -> list[Node]:
    """The report names only the first. The others are known if all nodes of that op are meant."""
    nodes = [node for function in program.functions for node in function.body.walk() if node.kind == entry.op]
    return nodes if len(nodes) == entry.count else [node for node in nodes if node.name == entry.node]


def of_a_failure(failure: NativeFailure, program: Program, report: Report) -> FixupError:
    """A failure without a node is no refusal, and no session falls back from it, until one is found."""
    if report.unsupported:
        return of_unsupported_ops(program, report, failure)
    if unranked := unranked_inputs(program):
        return Refusal("\n  ".join([*unranked, str(failure)]))
    if failure.node and not isinstance(failure, RejectedKernel):
        return of_a_node(failure, failure.node)
    return failure


def of_a_node(failure: NativeFailure, node: str, label: str = "") -> Refusal:
    """`label` names the node where the failure does not."""
    return _NativeRefusal(failure, node, f"cannot compile {label}: {failure}" if label else str(failure))


class _NativeRefusal(NativeFailure, Refusal):
    def __init__(self, failure: NativeFailure, node: str, problem: str) -> None:
        Refusal.__init__(self, f"{problem}\n  way out: {_AROUND_A_NODE}", nodes={node: problem})
        self.reason, self.node, self.place = failure.reason, node, failure.place


def of_a_kernel(rejected: RejectedKernel, program: Program) -> Refusal:
    open_sizes = [
        f"--input-shape {name}="
        + ",".join(str(size) if isinstance(size, int) else "SIZE" for size in type.shape)
        for name, type in _tensor_inputs(program)
        if type.shape and not type.is_static
    ]
    fix = f"fix the dynamic sizes with {' '.join(open_sizes[:4])}, or " if open_sizes else ""
    message = f"{rejected}\n  way out: {fix}{_AROUND_A_NODE}"
    return Refusal(message, nodes={rejected.node: str(rejected)})
