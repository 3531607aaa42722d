"""Names the flag of `iree-compile` for each defect of `iree_defects.py` that the function may reach."""

from __future__ import annotations

from torch_mlir_fixup.build.opaque import is_fenced
from torch_mlir_fixup.devices.gpus import ALIGNED_TENSORS
from torch_mlir_fixup.errors import Refusal
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.workarounds.iree_defects import DEFECTS, Defect


def run(unit: Unit) -> bool:
    report = unit.report
    for defect in DEFECTS:
        if _is_settled(defect, unit) or not (part := defect.find(unit.function)):
            continue
        effect = defect.effect.format(part)
        if defect.misaligns and (gpu := unit.target.gpu) and ALIGNED_TENSORS in gpu.defects:
            raise Refusal(
                f"cannot compile for {gpu}: {effect}, and only fences avoid that there\n"
                "  way out: leave out --strict, --to and --skip fence-joins, or fix the sizes with --dim"
            )
        if defect.flag:
            report.iree_flags.append(defect.flag)
        report.warnings.append(f"give iree-compile {defect.flag}: {effect}" if defect.flag else effect)
    return False


def _is_settled(defect: Defect, unit: Unit) -> bool:
    return (
        defect.name in unit.options.skip
        or defect.flag in unit.report.iree_flags
        or (defect.is_avoided_by_fences and is_fenced(unit.function))
        or (defect.is_detected and unit.target.format == "vmfb")
    )
