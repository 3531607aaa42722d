"""Walks a block forwards, and finds the form of each value that a formula can compute."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim
from torch_mlir_fixup.facts.values import single_integer
from torch_mlir_fixup.fusion.candidates import forms_of
from torch_mlir_fixup.fusion.forms import CLAIMED, Form, dims_of
from torch_mlir_fixup.fusion.sizes import Sizes
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.ir.launches import KIND

_SIZE_READS = ("onnx.Shape", "onnx.Size", "torch.aten.size.int")


class BrokenClaim(FixupError):
    """Later rewrites can leave the analysis with less than it knew when a node was claimed."""


@dataclass
class Survey:
    sizes: Sizes
    opset: int
    # The values that follow from constants alone, in this block and around it.
    constants: set[Value]
    forms: dict[Value, Form] = field(default_factory=dict)
    # The values that the host reads.
    sources: set[Value] = field(default_factory=set)
    # The nodes that ask for sizes which the host can compute without their operand.
    size_reads: dict[Node, list[Dim]] = field(default_factory=dict)
    # The results of the anchors whose sizes it can compute, each with its number.
    anchors: dict[Value, int] = field(default_factory=dict)

    def visit(self, node: Node) -> None:
        if forms := self._forms_of(node):
            self.forms.update(zip(node.results, forms))
        elif CLAIMED in node.attrs:
            raise BrokenClaim(f"{node.label} was to become a formula, and cannot")
        else:
            new = self.sizes.learn_new(node.results)
            self.sources.update(new)
            if node.kind == KIND and not new:
                self.anchors[node.results[0]] = len(self.anchors)
        if node.kind in _SIZE_READS and not self.sources.intersection(node.results):
            self._note_size_read(node)
        is_constant = not node.blocks and self.constants.issuperset(node.reads())
        self.constants.update(
            value for value in node.results if is_constant or value.tensor.constant is not None
        )

    def _note_size_read(self, node: Node) -> None:
        source, number = node.operand(0), single_integer(node.results[0].fact)
        items = node.results[0].tensor.integers or ([] if number is None else [number])
        if (source in self.forms or source in self.anchors) and items and all(map(self.sizes.knows, items)):
            self.size_reads[node] = items

    def _forms_of(self, node: Node) -> list[Form] | None:
        sizes = self.sizes
        forms = forms_of(node, self.opset, self.constants, sizes)
        if (
            forms
            and CLAIMED in node.attrs
            and (unknown := [i for i in forms[0].integers if not sizes.knows(i.dim)])
        ):
            for item in unknown:
                sizes.define(item.dim, item)
                self.sources.add(item.vector)
            forms = forms_of(node, self.opset, self.constants, sizes)
        for form in forms or ():
            needed = [*form.sizes, *form.needs, *(item.dim for item in form.integers)]
            if not all(map(sizes.knows, needed + [holds for holds, _ in form.checks])):
                return None
        return forms and list(map(self._with_declared_sizes, node.results, forms))

    def _with_declared_sizes(self, result: Value, form: Form) -> Form:
        """The analysis may have another name for a size than the form has."""
        for own, declared in zip(form.sizes, dims_of(result), strict=True):
            if own != declared and self.sizes.knows(declared):
                holds = ar.equal(self.sizes.plain(own), self.sizes.plain(declared))
                form = replace(
                    form, checks=(*form.checks, (holds, "its result must have its declared sizes"))
                )
            elif own != declared:
                self.sizes.define(declared, own)
        return form
