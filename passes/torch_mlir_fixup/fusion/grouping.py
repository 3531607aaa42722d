"""Decides which values are stored. Every other one is computed inside the kernels that read it.

It walks a block backwards, so it knows all readers of a value when it reaches it.
"""

from __future__ import annotations

from collections import defaultdict

from torch_mlir_fixup.fusion.candidates import MOST_ARGUMENTS_OF_A_REGION, arguments_of
from torch_mlir_fixup.fusion.forms import Form
from torch_mlir_fixup.fusion.regions import Box, Read, Reads, Region
from torch_mlir_fixup.fusion.survey import Survey
from torch_mlir_fixup.ir.effects import has_own_effect
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.launches import as_launch

_MOST_TERMS = 160
# Formulas are built and rewritten by recursion.
_DEEPEST = 72
_MOST_READS_OF_A_CENTRED_VALUE = 3


class Grouping:
    def __init__(self, block: Block, survey: Survey) -> None:
        self._survey = survey
        self.reads: Reads = defaultdict(list)
        # What something other than a formula reads.
        self.stored = {*block.outputs, *survey.sources}
        self.regions: dict[Value, Region] = {}
        for node in reversed(block.nodes):
            if node.results and node.results[0] in survey.forms:
                for result in node.results:
                    self._place(node, result, survey.forms[result])
            elif node not in survey.size_reads and self._is_needed(node):
                is_anchor = not survey.anchors.keys().isdisjoint(node.results)
                self.stored.update(
                    filter(None, node.operands[: as_launch(node).operands]) if is_anchor else node.reads()
                )

    def _is_needed(self, node: Node) -> bool:
        is_read = any(value in self.stored or value in self.reads for value in node.results)
        return is_read or has_own_effect(node) or bool(node.blocks)

    def _place(self, node: Node, value: Value, form: Form) -> None:
        reads, is_stored = self.reads.get(value, []), value in self.stored
        if not reads and not is_stored:
            return
        arguments = arguments_of(node, form)
        if (form.is_free_in_iree or not is_stored) and self._may_inline(
            node, form, reads, arguments - {value}
        ):
            for read in reads:
                _inline(read, form, arguments)
        else:
            is_stored = True
        if is_stored and form.is_free_in_iree:
            self.stored.update(node.reads())
        elif is_stored:
            self.regions[value] = region = Region(value, form, arguments)
            parts = [part for part in form.parts if 0 not in part.sizes]
            region.boxes = [Box(region, part, self._survey.sizes, self.reads) for part in parts]

    def _may_inline(self, node: Node, form: Form, reads: list[Read], arguments: set[object]) -> bool:
        if form.kind in ("parts", "scan") or any(read.at is None or read.depth > _DEEPEST for read in reads):
            return False
        for read in reads:
            region = read.box.region
            count = len((region.arguments | arguments) - {read.value})
            if region.terms > _MOST_TERMS or count > MOST_ARGUMENTS_OF_A_REGION:
                return False
        if form.kind == "view":
            return len(reads) <= _MOST_TERMS
        if len(reads) > (_MOST_READS_OF_A_CENTRED_VALUE if self._is_centred(node) else 1):
            return False
        return all(map(_is_reduced_once if form.kind == "reduction" else _is_computed_once, reads))

    def _is_centred(self, node: Node) -> bool:
        """To subtract a mean again costs less than to store the difference."""
        subtracted = self._survey.forms.get(node.operand(-1))
        return node.kind == "onnx.Sub" and subtracted is not None and subtracted.kind == "reduction"


def _inline(read: Read, form: Form, arguments: set[object]) -> None:
    assert read.at is not None
    # A kernel computes a term before the loops along which it does not vary.
    loops = (
        read.loops if form.kind == "view" else tuple(axis for axis in read.loops if axis in read.offset.axes)
    )
    read.definition = read.box.compute(form.parts[0].element, read.at, loops, read.depth + 1)
    region = read.box.region
    region.arguments = (region.arguments | arguments) - {read.value}


def _is_computed_once(read: Read) -> bool:
    """Or once for each row. A Gather may pick an element any number of times."""
    varying = [axis in read.offset.axes for axis in read.loops]
    is_picked = any(atom.op == "position" and atom.axes for atom in read.offset.atoms)
    return varying == sorted(varying, reverse=True) and not is_picked


def _is_reduced_once(read: Read) -> bool:
    """For each element of the result, or for each of its rows, as the mean of a norm is."""
    box, axes = read.box, read.offset.axes
    is_plain = all(atom.op in ("axis", "size") for atom in read.offset.atoms)
    return is_plain and set(box.moving[:-1]) <= axes <= set(box.moving) and not box.region.form.scan
