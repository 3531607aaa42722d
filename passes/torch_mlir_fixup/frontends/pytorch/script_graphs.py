"""Reading a TorchScript graph."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from torch_mlir_fixup.frontends.pytorch.internals import expect

_PLACE = re.compile(r'File "([^"]+)", line (\d+)')
_SAVED_FILE = re.compile(r'File "code/([^"]+)"')
# `torch._assert` lies directly in the package, and states a condition of its caller's.
_IN_PYTORCH = re.compile(r"__torch__/torch/(?!___torch_mangle)")
_ON_FLAGS: dict[str, Callable[..., bool]] = {
    "aten::__not__": operator.not_,
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
}


class ScriptGraph:
    """A module's `forward` with its calls inlined, and the Ifs that flags such as `training` decide.

    `torch.jit.freeze` would decide them too, but it loses some writes, as the exporter does.
    """

    def __init__(self, module: Any) -> None:
        self.body = module.inlined_graph
        self._known: dict[int, Any] = {next(self.body.inputs()).unique(): module}
        self.live_nodes = list(self._visit(self.body))

    def live_blocks(self, node: Any) -> list[Any]:
        blocks = list(node.blocks())
        if node.kind() != "prim::If" or node.input().unique() not in self._known:
            return blocks
        return blocks[:1] if self._known[node.input().unique()] else blocks[1:]

    def raises(self) -> list[Any]:
        """The model's own. PyTorch's functions raise on ranks and options, which the examples settle."""
        nodes = (node for node in self.live_nodes if node.kind() == "prim::RaiseException")
        return [node for node in nodes if not _IN_PYTORCH.match(saved_file_of(node))]

    def _visit(self, block: Any) -> Iterator[Any]:
        for node in block.nodes():
            yield node
            for inner in self.live_blocks(node):
                yield from self._visit(inner)
            self._evaluate(node)

    def _evaluate(self, node: Any) -> None:
        known, kind = self._known, node.kind()
        if any(value.unique() not in known for value in node.inputs()):
            return
        operands = [known[value.unique()] for value in node.inputs()]
        if kind == "prim::Constant" and node.output().type().kind() in ("BoolType", "NoneType"):
            known[node.output().unique()] = node.output().toIValue()
        elif kind == "prim::GetAttr" and hasattr(operands[0], node.s("name")):
            known[node.output().unique()] = getattr(operands[0], node.s("name"))
        elif kind in _ON_FLAGS and any(value is None or isinstance(value, bool) for value in operands):
            known[node.output().unique()] = _ON_FLAGS[kind](*operands)
        elif kind == "prim::If":
            for result, value in zip(node.outputs(), self.live_blocks(node)[0].outputs()):
                if value.unique() in known:
                    known[result.unique()] = known[value.unique()]


def place_of(node: Any) -> str:
    """Where the node stands in the Python source, which a saved file remembers."""
    found = _PLACE.search(node.sourceRange())
    return f"in {PurePath(found[1]).name}, line {found[2]}" if found else "in forward"


def saved_file_of(node: Any) -> str:
    """The member of the archive that holds the node. Its path is the name of the Python module."""
    found = _SAVED_FILE.findall(node.sourceRange())
    expect(found, f"says which saved file holds a {node.kind()}")
    return str(found[-1])
