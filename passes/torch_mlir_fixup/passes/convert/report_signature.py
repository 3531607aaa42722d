"""Puts the final signature into the report, since assumptions and unpacking change it."""

from __future__ import annotations

from torch_mlir_fixup.passes.framework.report import Port
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function, report = unit.function, unit.report
    if function.public:
        report.inputs += [Port(function.name, arg.name, str(arg.type)) for arg in function.body.args]
        for name, value in zip(function.output_names, function.body.outputs):
            report.outputs.append(Port(function.name, name, str(value.type)))
    return False
