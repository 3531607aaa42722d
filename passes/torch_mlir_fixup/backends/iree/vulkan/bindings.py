"""Gives each kernel whole words of each buffer, and at least one.

IREE's Vulkan driver refuses an empty binding. And a kernel that reaches bytes through words neither reads nor
writes a word that its binding holds only in part, with no error. So allocations and bindings grow to
whole words, and an argument or a weight that falls short is copied.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.host_code import fences_in, host_ops, make
from torch_mlir_fixup.errors import UpstreamChanged

_HELPERS = """
util.func private @fixup.whole_words(%length: index) -> index {
  %1 = arith.constant 1 : index
  %4 = arith.constant 4 : index
  %some = arith.maxui %length, %1 : index
  %whole = util.align %some, %4 : index
  util.return %whole : index
}
util.func private @fixup.start(%offset: index, %length: index) -> index {
  %0 = arith.constant 0 : index
  %is_empty = arith.cmpi eq, %length, %0 : index
  %start = arith.select %is_empty, %0, %offset : index
  util.return %start : index
}
util.func private @fixup.within(%buffer: !hal.buffer, %offset: index, %length: index) -> index {
  %all = hal.buffer.length<%buffer : !hal.buffer> : index
  %left = arith.subi %all, %offset : index
  %within = arith.minui %length, %left : index
  util.return %within : index
}
util.func private @fixup.padded(%given: !hal.buffer, %device: !hal.device, %ready: !hal.fence)
    -> !hal.buffer {
  %0 = arith.constant 0 : index
  %any_queue = arith.constant -1 : i64
  %forever = arith.constant -1 : i32
  %length = hal.buffer.length<%given : !hal.buffer> : index
  %whole = util.call @fixup.whole_words(%length) : (index) -> index
  %fits = arith.cmpi eq, %length, %whole : index
  cf.cond_br %fits, ^keep, ^allocate
^keep:
  util.return %given : !hal.buffer
^allocate:
  %allocator = hal.device.allocator<%device : !hal.device> : !hal.allocator
  %type = hal.memory_type<"DeviceVisible|DeviceLocal"> : i32
  %usage = hal.buffer_usage<"Transfer|DispatchStorage"> : i32
  %own = hal.allocator.allocate<%allocator : !hal.allocator> affinity(%any_queue) type(%type) usage(%usage)
    : !hal.buffer{%whole}
  %is_empty = arith.cmpi eq, %length, %0 : index
  cf.cond_br %is_empty, ^done, ^copy
^copy:
  %copied = hal.fence.create device(%device : !hal.device) flags("None") : !hal.fence
  hal.device.queue.copy<%device : !hal.device> affinity(%any_queue) wait(%ready) signal(%copied)
    source(%given : !hal.buffer)[%0] target(%own : !hal.buffer)[%0] length(%length) flags("None")
  %status = hal.fence.await until([%copied]) timeout_millis(%forever) flags("None") : i32
  util.status.check_ok %status, "cannot copy a buffer"
  cf.br ^done
^done:
  util.return %own : !hal.buffer
}"""
_ALLOCATIONS = ("hal.device.queue.alloca", "hal.allocator.allocate")


def pad_bindings(module: Any) -> None:
    """`module` is IREE's, after its phase `hal`, with no indirect command buffers."""
    tops = [op.operation for op in module.body.operations]
    device = next(
        op for op in tops if op.name == "util.global" and str(op.attributes["type"]) == "!hal.device"
    )
    for op in host_ops(module):
        with ir.InsertionPoint(op), op.location:
            if op.name in _ALLOCATIONS:
                last = len(op.operands) - 1
                op.operands[last] = _whole_words(op.operands[last])
            elif op.name == "hal.buffer.subspan":
                _pad_range(op, 1, 2)
                op.operands[2] = _call("within", "index", *op.operands)
            elif op.name == "hal.command_buffer.dispatch":
                _pad_dispatch(op)
            elif op.name == "hal.buffer_view.buffer":
                _pad_results(op, op.parent.regions[0].blocks[0].arguments, device)
            elif op.name == "io_parameters.load":
                # Its last fence tells when the weights are there.
                _pad_results(op, reversed(list(op.operands)), device)
    helpers = ir.Module.parse(_HELPERS)
    for helper in list(helpers.body.operations):
        module.body.append(helper)


def _call(helper: str, type: str, *operands: Any) -> Any:
    return make("util.call", type, *operands, callee=ir.FlatSymbolRefAttr.get(f"fixup.{helper}"))


def _constant(value: Any) -> int | None:
    is_constant = isinstance(value, ir.OpResult) and value.owner.name == "arith.constant"
    return int(value.owner.attributes["value"].value) if is_constant else None


def _whole_words(length: Any) -> Any:
    known = _constant(length)
    return length if known and known % 4 == 0 else _call("whole_words", "index", length)


def _pad_dispatch(op: Any) -> None:
    """Its last operands are the buffers, their offsets and their lengths."""
    count, operands = list(op.attributes["operandSegmentSizes"]).pop(), list(op.operands)
    first = len(operands) - 3 * count
    if any(str(buffer.type) != "!hal.buffer" for buffer in operands[first : first + count]):
        raise UpstreamChanged("IREE no longer binds the buffers of a kernel as we read them")
    for index in range(first + count, first + 2 * count):
        _pad_range(op, index, index + count)


def _pad_range(op: Any, offset_index: int, length_index: int) -> None:
    offset, length = op.operands[offset_index], op.operands[length_index]
    # An empty tensor may lie at the very end of its buffer.
    if _constant(offset) != 0 and not _constant(length):
        op.operands[offset_index] = _call("start", "index", offset, length)
    op.operands[length_index] = _whole_words(length)


def _pad_results(op: Any, fences: Iterable[Any], device: Any) -> None:
    """The buffers that `op` gives are ready at the first fence among `fences`."""
    name = ir.FlatSymbolRefAttr.get(device.attributes["sym_name"].value)
    loaded = make("util.global.load", "!hal.device", **{"global": name})
    ready = next(iter(fences_in(fences)), None) or make("util.null", "!hal.fence")
    for buffer in op.results:
        padded = _call("padded", "!hal.buffer", buffer, loaded, ready)
        padded.owner.move_after(op)
        buffer.replace_all_uses_except(padded, padded.owner.operation)
