"""What the output is for. Every choice that depends on it reads a `Target`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.sets import DecompositionSet
from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.devices.gpus import Gpu
from torch_mlir_fixup.runtime.processors import Processor

Format = Literal["vmfb", "mlir", "onnx"]
Form = Literal["repaired", "torch", "linalg", "tosa", "stablehlo"]

_TENSOR_DIALECTS = ("tosa", "stablehlo")
_REWRITES = {"require-elements", "repeated-conditions", "computed-fills", "picked-sizes", "fewer-waits"}
# Where we run IREE for a CPU, its flags and our kernels do their work at less cost.
_FOR_STOCK_IREE = frozenset({"version-broadcasts", "split-launches", "fence-joins"})
_FOR_IREE = _FOR_STOCK_IREE | _REWRITES | {"name-iree-flags", "round-products"}


@dataclass(frozen=True)
class Target:
    format: Format
    # How far torch-mlir lowers the model.
    form: Form
    decompositions: tuple[DecompositionSet, ...]
    # The stages of the pipeline that it does without.
    spared_stages: frozenset[str] = frozenset()
    # TOSA and StableHLO loops carry only static shapes, so a buffer that grows is no use to them.
    has_fixed_buffers: bool = False
    # The CPU that we compile for, if it is one.
    processor: Processor | None = None
    gpu: Gpu | None = None
    # Whether the stage `fuse` may claim nodes, which spares them their decompositions.
    has_claims: bool = True

    @property
    def has_assertions(self) -> bool:
        return self.form not in _TENSOR_DIALECTS or self.format == "vmfb"

    @property
    def is_for_a_gpu(self) -> bool:
        return self.format == "vmfb" and not self.processor

    @cached_property
    def fuses(self) -> bool:
        """Another processor may lack the instructions for an integer division, or for floats."""
        is_known = self.processor is not None and bool(Machine.of(self.processor).architecture)
        return is_known and sets.SPEED in self.decompositions

    @property
    def works_around_iree(self) -> bool:
        return sets.IREE_LAST in self.decompositions


def _in_order(*wanted: DecompositionSet) -> tuple[DecompositionSet, ...]:
    return tuple(each for each in sets.ALL if each in wanted)


_EVERYWHERE = (sets.GUARDS, sets.STANDARD, sets.MICROSOFT, sets.MACHINE_LEARNING)
_IN_IREE = (*_EVERYWHERE, sets.IREE_FIRST, sets.IREE_LAST)

ONNX = Target("onnx", "repaired", _in_order(*_IN_IREE))


def mlir(form: Form = "repaired", for_iree: bool = False) -> Target:
    """IREE is the usual reader of MLIR, but not of TOSA and StableHLO unless `for_iree` says so."""
    is_tensor_dialect = form in _TENSOR_DIALECTS
    if is_tensor_dialect and not for_iree:
        return Target("mlir", form, _in_order(*_EVERYWHERE), _FOR_IREE, has_fixed_buffers=True)
    spared = _FOR_STOCK_IREE if is_tensor_dialect else frozenset()
    return Target("mlir", form, _in_order(*_IN_IREE), spared, has_fixed_buffers=is_tensor_dialect)


def iree_module(
    device: Processor | Gpu | None, form: Form = "repaired", has_external_weights: bool = False
) -> Target:
    """We run IREE ourselves, and look for its defects in its IR where others can only be advised."""
    processor, gpu = (None, device) if isinstance(device, Gpu) else (device, None)
    wanted = [*_IN_IREE]
    # A GPU gets neither our kernels nor a flag against skipped work.
    spared = _FOR_STOCK_IREE if processor or form in _TENSOR_DIALECTS else frozenset()
    # A kernel is called from torch ops.
    if processor and form in ("repaired", "torch"):
        wanted += [sets.SPEED, sets.LAST_FOR_SPEED]
        # An archive holds the weights as the model has them.
        wanted += [] if has_external_weights else [sets.WEIGHT_LAYOUT]
    return Target("vmfb", form, _in_order(*wanted), spared, form in _TENSOR_DIALECTS, processor, gpu)
