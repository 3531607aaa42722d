"""Turns regions into launches: as the epilogue of an anchor where one fits, and else by themselves."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.fusion.candidates import MOST_ARGUMENTS
from torch_mlir_fixup.fusion.forms import dims_of
from torch_mlir_fixup.fusion.grouping import Grouping
from torch_mlir_fixup.fusion.regions import Box, Read, Region
from torch_mlir_fixup.fusion.simplifying import Parameters, merged, versions
from torch_mlir_fixup.fusion.survey import Survey
from torch_mlir_fixup.ir.formulas import Argument, Index, Piece, Substitution, Term, product, term
from torch_mlir_fixup.ir.graph import Value
from torch_mlir_fixup.ir.launches import as_launch
from torch_mlir_fixup.kernels.kernel import Kernel
from torch_mlir_fixup.kernels.regions import Elementwise, RunningSum, WithEpilogue


class Call(NamedTuple):
    kernel: Kernel
    tensors: list[Value]
    integers: list[Index]


def call_for(region: Region, survey: Survey, grouping: Grouping, machine: Machine) -> Call:
    """The first of its forms that IREE's runtime can launch. The last always fits."""
    for call in chain(_as_epilogues(region, survey, grouping), _by_itself(region, machine)):
        ranks = [len(dims_of(value)) for value in (*call.tensors, region.root)]
        if len(ranks) + call.kernel.count_integers(ranks, len(call.integers)) <= MOST_ARGUMENTS:
            break
    return call


def _piece_of(box: Box, tensors: list[Value], anchored: Read | None = None) -> Piece:
    """Adds to `tensors` what it loads."""

    def resolved(old: Term) -> Argument | None:
        if old.op != "read":
            return None
        read = box.reads[old.data]
        if read.definition:
            return substitution.term(read.definition)
        if anchored and read is anchored:
            # The offset tells along which axes it varies.
            return term("anchor", old.dtype, substitution.index(read.offset))
        if read.value not in tensors:
            tensors.append(read.value)
        place = tensors.index(read.value)
        return term("load", old.dtype, substitution.index(read.offset), data=place)

    substitution = Substitution(resolved)
    return Piece(tuple(box.extents), box.rank, substitution.term(box.value), box.place)


def _by_itself(region: Region, machine: Machine) -> Iterator[Call]:
    tensors: list[Value] = []
    pieces, scan = [_piece_of(box, tensors) for box in region.boxes], region.form.scan
    for sparing in (False, True):
        parameters = Parameters(sparing)
        if scan and pieces:
            piece, axis = merged(pieces[0], scan.axis)
            summed = RunningSum(
                machine, (parameters.piece(piece),), axis, scan.is_exclusive, scan.runs_backwards
            )
            yield Call(summed, tensors, parameters.integers)
        else:
            each = pieces if sparing else [version for piece in pieces for version in versions(piece)]
            kernel = Elementwise(machine, tuple(parameters.piece(merged(piece, None)[0]) for piece in each))
            yield Call(kernel, tensors, parameters.integers)


def _as_epilogues(region: Region, survey: Survey, grouping: Grouping) -> Iterator[Call]:
    if region.form.kind in ("parts", "scan") or len(region.boxes) != 1:
        return
    [box] = region.boxes
    fitting = [read for read in box.reads if _delivers(read, survey, grouping)]
    if not fitting or len(box.extents) > box.rank:
        return
    read = max(fitting, key=lambda read: survey.anchors[read.value])
    node, shape = read.value.producer, list(map(box.size, dims_of(read.value)))
    assert node
    launch, tensors = as_launch(node), list[Value]()
    piece = merged(_piece_of(box, tensors, read), box.rank - 1)[0]
    assert isinstance(launch.kernel, Kernel)
    for sparing in (False, True):
        parameters = Parameters(sparing)
        kernel = WithEpilogue(
            launch.kernel.machine,
            launch.kernel,
            launch.operands,
            len(shape),
            launch.dtype,
            parameters.piece(piece),
        )
        yield Call(
            kernel, [*map(node.operand, range(launch.operands)), *tensors], parameters.integers + shape
        )


def _delivers(read: Read, survey: Survey, grouping: Grouping) -> bool:
    """Whether an anchor computes just these elements, in rows of the same length, and for no other reader."""
    box, value = read.box, read.value
    if value not in survey.anchors or value in grouping.stored or len(grouping.reads[value]) > 1:
        return False
    assert value.producer
    kernel, shape = as_launch(value.producer).kernel, list(map(box.size, dims_of(value)))
    if not (isinstance(kernel, Kernel) and kernel.takes_an_epilogue and box.rank):
        return False
    extents = box.extents[: box.rank]
    return read.offset == box.place and shape[-1] == extents[-1] and product(shape) == product(extents)
