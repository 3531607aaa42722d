"""Runs the patterns of the `--load` files, before any other pass has changed the model's ops.

The patterns work on a copy in MLIR. Unless they change it, the function stays as it is.
"""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.decompositions.framework.user_files import UserFile
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Block
from torch_mlir_fixup.ir.mlir_reader import first_error
from torch_mlir_fixup.passes.framework.round_trip import RoundTrip
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    files = unit.pattern_files
    if not files:
        return False
    owner = "the patterns of " + ", ".join(file.path for file in files)
    trip = RoundTrip(unit)
    before, surroundings = _text(trip.op), _surroundings(trip.op)
    _apply(files, trip.op)
    if _surroundings(trip.op) != surroundings:
        raise FixupError(f"{owner} change more than the body of '{unit.function.name}'")
    if _text(trip.op) == before:
        return False
    try:
        body = trip.read_back()
    except ir.MLIRError as error:
        raise FixupError(f"{owner} make IR that does not verify: {first_error(error)}") from None
    if unit.target.format == "onnx" and (
        foreign := _other_than_onnx(body) - _other_than_onnx(unit.function.body)
    ):
        unit.report.warnings.append(f"{owner} make {min(foreign)}, so they are left out for ONNX output")
        return False
    unit.function.body = body
    unit.note(f"{owner} have rewritten '{unit.function.name}'")
    return True


def _apply(files: list[UserFile], function: Any) -> None:
    # With its classes loaded, a pattern gets the same kind of object from every command.
    import torch_mlir.dialects.torch  # noqa: F401
    from torch_mlir import rewrite

    with function.context, ir.Location.unknown():
        patterns = rewrite.RewritePatternSet()
        for file in files:
            file.populate_patterns(patterns)
        rewrite.walk_and_apply_patterns(function, patterns.freeze())
    for file in files:
        file.raise_pattern_error()


def _text(function: Any) -> str:
    """The generic form prints invalid IR too."""
    return str(function.get_asm(print_generic_op_form=True, use_local_scope=True, assume_verified=True))


def _surroundings(function: Any) -> tuple[object, ...]:
    """What a pattern can reach, and what is not read back."""
    argument_types = [arg.type for arg in function.regions[0].blocks[0].arguments]
    return len(function.block.operations), dict(function.attributes.items()), argument_types


def _other_than_onnx(body: Block) -> set[str]:
    return {node.op for node in body.walk() if not node.is_onnx and node.op != "torch.constant.none"}
