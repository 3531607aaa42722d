"""Convolutions, pools, resizing and matrix products: what ONNX's inference leaves open or gets wrong."""

from __future__ import annotations

from torch_mlir_fixup.analysis.rules.call import Call, rule
from torch_mlir_fixup.analysis.rules.indexing import replace
from torch_mlir_fixup.analysis.rules.reshaping import sizes_from
from torch_mlir_fixup.analysis.rules.schema import infer_with_schema
from torch_mlir_fixup.facts import arithmetic as ar
from torch_mlir_fixup.facts.dims import Dim, unknown
from torch_mlir_fixup.facts.values import Fact, Tensor, describe


@rule("Conv", "MaxPool", "AveragePool")
def _window(call: Call) -> list[Fact] | None:
    source, attrs = call.tensor(0), call.node.attrs
    kernel: tuple[Dim, ...] | None = attrs.get("kernel_shape")
    if call.node.op == "onnx.Conv" and (weights := call.tensor(1).shape) is not None:
        kernel = weights[2:]
    if source.shape is not None and kernel is not None and len(source.shape) != len(kernel) + 2:
        raise call.invalid(f"rejects {describe(source)}: it needs rank {len(kernel) + 2}")
    facts = infer_with_schema(call)
    first = facts[0] if facts else None
    if not (facts and isinstance(first, Tensor) and first.shape and source.shape and kernel):
        return facts
    if attrs.get("auto_pad", "NOTSET") not in ("NOTSET", "VALID") or attrs.get("ceil_mode"):
        return facts
    count, shape = len(kernel), first.shape
    pads = attrs.get("pads") or (0,) * 2 * count
    strides, dilations = (attrs.get(name) or (1,) * count for name in ("strides", "dilations"))
    for axis in range(count):
        room = (
            source.shape[axis + 2]
            + pads[axis]
            + pads[axis + count]
            - dilations[axis] * (kernel[axis] - 1)
            - 1
        )
        steps = ar.floor_div(room, strides[axis])
        # Where the window does not fit, runtimes differ: some fail, some round towards zero.
        size = ar.select(
            ar.at_least(room, 0), ar.as_size(None if steps is None else steps + 1), unknown((0, 1))
        )
        shape = replace(shape, axis + 2, size)
    return [Tensor(fact.dtype, shape) if isinstance(fact, Tensor) else fact for fact in facts]


@rule("Resize")
def _resize(call: Call) -> Fact | None:
    source, attrs = call.tensor(0), call.node.attrs
    if "axes" in attrs or attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch" or not call.given(3):
        return None
    sizes = sizes_from(call, 3)
    if sizes and source.shape is not None and len(sizes) != len(source.shape):
        raise call.invalid(f"rejects {describe(source)}: it has {len(sizes)} sizes")
    return Tensor(source.dtype, sizes) if sizes else None


@rule("Gemm")
def _gemm(call: Call) -> list[Fact] | None:
    """onnxruntime reads a vector as one row, so a vector there proves no failure."""
    first = call.tensor(0)
    if first.shape is not None and len(first.shape) == 1:
        call.facts[0] = Tensor(first.dtype, (1, *first.shape))
    return infer_with_schema(call)
