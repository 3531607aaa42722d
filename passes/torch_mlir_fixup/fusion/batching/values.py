"""The forms in which one value holds all iterations. One that is the same in each stays a plain tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.fusion.anchors.launching import launch, machine
from torch_mlir_fixup.kernels.segments import ReduceSegments


@dataclass(frozen=True, eq=False)
class Numbers:
    """One number for each iteration."""

    vector: Tensor


@dataclass(frozen=True, eq=False)
class Segments:
    """For each iteration, a run of `rows`, or the rows that a run of `picks` names, times `weights`."""

    rows: Tensor
    starts: Tensor
    lengths: Tensor
    picks: Tensor | None = None
    weights: Segments | None = None

    def reduced(self, kind: Literal["sum", "max"]) -> Tensor:
        extras = [] if self.picks is None else [self.picks]
        extras += [self.weights.rows, self.weights.starts, self.weights.lengths] if self.weights else []
        kernel = ReduceSegments(machine(), kind, self.picks is not None, self.weights is not None)
        operands = [self.rows, self.starts, self.lengths, *extras]
        return launch(kernel, operands, [self.starts.size(0), *self.rows.shape[1:]])


@dataclass(frozen=True, eq=False)
class Results:
    """A tensor with the iterations as its first axis."""

    stack: Tensor
