"""Ops for which ONNX's schema has a function body, and torch-mlir has no sound lowering."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch_mlir_fixup.analysis.rules import Invalid
from torch_mlir_fixup.build.conditions import decline
from torch_mlir_fixup.build.tensors import Tensor
from torch_mlir_fixup.build.tracing import current
from torch_mlir_fixup.decompositions import decomposes, require
from torch_mlir_fixup.facts.dtypes import TO_ONNX
from torch_mlir_fixup.ir.graph import Block, Node
from torch_mlir_fixup.ir.schemas import schema_of

_NOT_LOWERED = """AffineGrid Attention CausalConvWithState CenterCropPad GroupNormalization LinearAttention
    NegativeLogLikelihoodLoss RMSNormalization RotaryEmbedding
    SoftmaxCrossEntropyLoss Swish BlackmanWindow HammingWindow HannWindow"""


def function_body(*operands: Tensor | None, **_: Any) -> list[Tensor | None]:
    from torch_mlir_fixup.onnx_io.functions import instantiate
    from torch_mlir_fixup.onnx_io.importer import import_nodes

    trace = current()
    call = _call_proto(trace.node, operands)
    nodes = instantiate(_function_for(call, operands, trace.build.opset), call, "body/")
    inputs = {name: x.value for name, x in zip(call.input, operands) if x is not None}
    body = import_nodes(nodes, inputs, [name for name in call.output if name])
    _adopt(body)
    results = iter(body.outputs)
    return [Tensor(next(results)) if name else None for name in call.output]


# One registration for each, since one body may hold another of these ops.
for _name in _NOT_LOWERED.split():
    decomposes(_name, because="torch-mlir lowers some or all of its forms wrongly or not at all")(
        function_body
    )


def _call_proto(node: Node, operands: Sequence[Tensor | None]) -> Any:
    from torch_mlir_fixup.ir.onnx_protos import make_node

    inputs = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    outputs = [f"y{index}" for index in range(len(node.results))]
    attrs = {key: value for key, value in node.attrs.items() if key[0] != "."}
    return make_node(node.op.removeprefix("onnx."), inputs, outputs, attrs)


def _function_for(call: Any, operands: Sequence[Tensor | None], opset: int) -> Any:
    import onnx

    schema = schema_of(call.op_type, opset)
    require(schema is not None, f"it is no operator of opset {opset}")
    versions = schema.context_dependent_function_opset_versions or schema.function_opset_versions
    version = max((known for known in versions if known <= opset), default=min(versions))
    if schema.has_context_dependent_function:
        types = [_type_proto(x).SerializeToString() for x in operands]
        try:
            text = schema.get_context_dependent_function_with_opset_version(
                version, call.SerializeToString(), types
            )
        except (RuntimeError, ValueError) as error:
            decline(f"ONNX has no body for this form of it: {error}")
    else:
        text = schema.get_function_with_opset_version(version)
    function = onnx.FunctionProto.FromString(text)
    require(function.node, "ONNX has no body for this form of it")
    defaults = (attribute.default_value for attribute in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.name)
    return function


def _type_proto(x: Tensor | None) -> Any:
    import onnx

    if x is None:
        return onnx.TypeProto()
    return onnx.helper.make_tensor_type_proto(TO_ONNX[x.dtype], list(map(x.static_size, range(x.rank))))


def _adopt(body: Block) -> None:
    """The body's nodes take the name of the op, so that errors lead back to it."""
    build = current().build
    assert build.like
    for node in body.walk():
        node.inherit(build.like)
        for value in node.results:
            value.name = ""
    for node in body.nodes:
        build.nodes.append(node)
        if not node.blocks:
            try:
                build.infer(node)
            except Invalid as error:
                decline(f"its body does not fit: {error}")
