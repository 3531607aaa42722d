"""Grows the VM's stack before each wait.

The stack moves when it grows. If it does so inside a wait, IREE's interpreter goes on with the caller's old
frame, and loses registers or resumes the wrong function. After any other call it finds the new frame.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import hal

from torch_mlir_fixup.backends.iree.host_code import call, constant, prepend

# Each takes 8 bytes. The frames of a wait take a few hundred.
_LIVE_VALUES = 128


def grow_stack_before_waits(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`."""
    for wait in ir.get_ops_of_type(module, hal.FenceAwaitOp):
        with ir.InsertionPoint(wait), wait.location:
            call("fixup.grow_stack", constant(0, "i1"), constant(0, "i32"))
    prepend(module, _function_with_a_large_frame())


def _function_with_a_large_frame() -> str:
    """Its branch never runs. All the squares are live at once there."""
    squares = [f"%v{index + 1} = arith.muli %v{index}, %v{index} : i64" for index in range(_LIVE_VALUES)]
    sums = [f"%s{index} = arith.xori %s{index + 1}, %v{index} : i64" for index in range(_LIVE_VALUES)]
    lines = "\n".join([*squares, f"%s{_LIVE_VALUES} = arith.addi %v{_LIVE_VALUES}, %v0 : i64", *sums[::-1]])
    return f"""
util.func private @fixup.grow_stack(%never: i1, %seed: i32)
    attributes {{inlining_policy = #util.inline.never}} {{
  cf.cond_br %never, ^unused, ^done
^unused:
  %v0 = arith.extui %seed : i32 to i64
  {lines}
  %is_seed = arith.cmpi eq, %s0, %v0 : i64
  cf.assert %is_seed, "unreachable"
  cf.br ^done
^done:
  util.return
}}"""
