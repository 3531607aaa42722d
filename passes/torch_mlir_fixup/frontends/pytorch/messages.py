"""What passes between the compiler and the process that runs PyTorch."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.frontends.pytorch.archive import Kind

Feed = dict[str, Array]
Shapes = dict[str, tuple[int | None, ...]]


@dataclass(frozen=True)
class Request:
    """Which file to load. `examples` is from `--example-inputs`, and `shapes` from `--input-shape`."""

    path: Path
    kind: Kind
    examples: Feed | None
    shapes: Shapes


@dataclass
class Export:
    """What came with the ONNX file: the inputs that it was compared on, and remarks for the user."""

    examples: Feed
    notes: list[str] = field(default_factory=list)
