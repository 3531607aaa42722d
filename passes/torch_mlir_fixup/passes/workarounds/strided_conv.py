"""IREE rejects a strided Conv whose output length is statically 1. One window needs no stride."""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.analysis.builder import Builder
from torch_mlir_fixup.ir.graph import Node, Value
from torch_mlir_fixup.passes.base import Unit, Workaround


@dataclass(frozen=True)
class StridedConv(Workaround):
    """Trim the input and the padding of such a Conv to its one window. Declines `auto_pad` of SAME."""

    flag = "fixup-strided-conv"
    ops = ("onnx.Conv",)

    def replace(self, unit: Unit, node: Node, build: Builder) -> list[Value] | None:
        source, attrs = node.operand(0), dict(node.attrs)
        sizes, kernel, lengths = (value.tensor.shape for value in (source, node.operand(1), node.results[0]))
        if not (sizes and kernel and lengths) or attrs.pop("auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
            return None
        count = len(sizes) - 2
        strides, pads = list(attrs.get("strides") or [1] * count), list(attrs.get("pads") or [0] * 2 * count)
        for axis, dilation in enumerate(attrs.get("dilations") or [1] * count):
            size, wanted = sizes[axis + 2], (kernel[axis + 2] - 1) * dilation + 1 - pads[axis]
            if (
                strides[axis] > 1
                and lengths[axis + 2] == 1
                and isinstance(size, int)
                and isinstance(wanted, int)
                and wanted > 0
            ):
                source = build.onnx("Slice", source, [0], [wanted], [axis + 2]) if size > wanted else source
                strides[axis], pads[axis + count] = 1, max(wanted - size, 0)
        if strides == list(attrs.get("strides") or strides):
            return None
        attrs.update(strides=tuple(strides), pads=tuple(pads))
        return [build.onnx("Conv", source, *node.operands[1:], **attrs)]
