"""Moves a module's many assertions into functions of their own.

In the VM each assertion ends a block. IREE's register allocation takes time by the product of a function's
values, its blocks and the values that are live in each, and all three grow with a model's layers.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import arith, cf

from torch_mlir_fixup.backends.iree.host_code import call, constant, prepend

# So few stay where they are, since a call shows in a model that takes microseconds.
_MOST_IN_A_FUNCTION = 32
_FUNCTION = """
util.func private @fixup.check_{}(%holds: i1, %number: i32)
    attributes {{inlining_policy = #util.inline.never}} {{
  cf.cond_br %holds, ^passed, ^failed
^passed:
  util.return
^failed:
  util.return
}}"""


def outline_assertions(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`."""
    assertions = ir.get_ops_of_type(module, cf.AssertOp)
    if len(assertions) <= _MOST_IN_A_FUNCTION:
        return
    for start in range(0, len(assertions), _MOST_IN_A_FUNCTION):
        [function] = prepend(module, _FUNCTION.format(start))
        for number, assertion in enumerate(assertions[start : start + _MOST_IN_A_FUNCTION]):
            with assertion.location:
                _move(assertion, function, number)


def _move(assertion: Any, function: Any, number: int) -> None:
    entry, _, failed = function.regions[0].blocks
    with ir.InsertionPoint(assertion):
        call(function.attributes["sym_name"].value, assertion.operands[0], constant(number, "i32"))
    with ir.InsertionPoint.at_block_terminator(failed):
        is_another = arith.cmpi(arith.CmpIPredicate.ne, entry.arguments[1], constant(number, "i32"))
        cf.assert_(is_another, assertion.msg)
    assertion.erase()
