"""Has a CPU finish each piece of work before the host goes on.

The host waits before each allocation anyway. Once nothing runs beside it, no work waits for a fence, and the
driver without threads needs none at all: it runs each command as it is recorded.
"""

from __future__ import annotations

from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import hal, util

from torch_mlir_fixup.backends.iree.host_code import (
    QUEUED,
    call,
    fences_in,
    host_ops,
    is_public,
    make,
    no_flags,
    prepend,
    wait_for,
)

# The modes OneShot, and that with AllowInlineExecution.
_ONCE, _AT_ONCE = 1, 17
_FUNCTIONS = """
util.global private @fixup.has_no_threads : i1
util.initializer {
  %first = arith.constant 0 : index
  %device = hal.devices.get %first : !hal.device
  %ok, %is = hal.device.query<%device : !hal.device> key("hal.device.id" :: "local-sync") : i1, i1 = false
  util.global.store %is, @fixup.has_no_threads : i1
  util.return
}
util.func private @fixup.execute(%device: !hal.device, %commands: !hal.command_buffer)
    attributes {inlining_policy = #util.inline.never} {
  %has_run = util.global.load @fixup.has_no_threads : i1
  cf.cond_br %has_run, ^done, ^submit
^submit:
  %none = util.null : !hal.fence
  %queues = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  %fence = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.execute<%device : !hal.device> affinity(%queues) wait(%none) signal(%fence)
      commands(%commands) flags("None")
  %status = hal.fence.await until([%fence]) timeout_millis(%forever) flags("None") : i32
  cf.br ^done
^done:
  util.return
}
util.func private @fixup.signal(%fence: !hal.fence) attributes {inlining_policy = #util.inline.never} {
  %none = util.null : !hal.fence
  %is_none = util.cmp.eq %fence, %none : !hal.fence
  cf.cond_br %is_none, ^done, ^signal
^signal:
  hal.fence.signal<%fence : !hal.fence>
  cf.br ^done
^done:
  util.return
}"""


def submit_one_by_one(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`. Its waits must have no readers."""
    for kind in (hal.FenceAwaitOp, hal.FenceSignalOp, hal.DeviceQueueBarrierOp):
        for op in ir.get_ops_of_type(module, kind):
            op.erase()
    for op in ir.get_ops_of_type(module, hal.FenceCreateOp):
        with ir.InsertionPoint(op):
            op.result.replace_all_uses_with(_no_fence())
        op.erase()
    recorded = None
    for op in host_ops(module):
        if op.name == "hal.command_buffer.create":
            recorded = op if op.attributes["modes"].value == _ONCE else None
        elif op.name.startswith(QUEUED):
            # Commands may run early only if no other work comes between them and their turn.
            if op.name == "hal.device.queue.execute" and recorded and op.operands[4] == recorded.result:
                _run_as_recorded(op, recorded)
            else:
                _run_to_its_end(op)
            recorded = None
    for function in filter(is_public, ir.get_ops_of_type(module, util.FuncOp)):
        _serve_the_callers_fences(function)
    prepend(module, _FUNCTIONS)


def _run_as_recorded(op: Any, recorded: Any) -> None:
    recorded.attributes["modes"] = ir.Attribute.parse(f"{_AT_ONCE} : i32")
    device, *_, commands = op.operands
    with ir.InsertionPoint(op), op.location:
        call("fixup.execute", device, commands)
    op.erase()


def _run_to_its_end(op: Any) -> None:
    wait, signal = [index for index, value in enumerate(op.operands) if fences_in([value])]
    with ir.InsertionPoint(op), op.location:
        op.operands[wait] = _no_fence()
        op.operands[signal] = fence = make("hal.fence.create", "!hal.fence", op.operands[0], **no_flags())
    with ir.InsertionPoint.after(op), op.location:
        wait_for(fence)


def _serve_the_callers_fences(function: Any) -> None:
    """An asynchronous function is given two: one to wait for, and one to signal."""
    entry = function.body.blocks[0]
    if not (fences := fences_in(entry.arguments)):
        return
    wait, signal = fences
    with ir.InsertionPoint.at_block_begin(entry):
        for fence in fences:
            fence.replace_all_uses_with(_no_fence())
        wait_for(wait)
    for end in ir.get_ops_of_type(function, util.ReturnOp):
        with ir.InsertionPoint(end):
            call("fixup.signal", signal)


def _no_fence() -> Any:
    return make("util.null", "!hal.fence")
