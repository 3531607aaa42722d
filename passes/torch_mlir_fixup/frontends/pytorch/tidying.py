"""Stands in for the optimiser of the `torch.export` exporter.

That one's rewrites match numbers within a tolerance: it drops the guard in `x + 1e-8`, and `x * 1.000005`.
"""

from __future__ import annotations

from typing import Any

from onnxscript import ir, optimizer, rewriter

from torch_mlir_fixup.frontends.pytorch.internals import internal

# These are exact up to rounding, and save a pass over each feature map.
_RULES = ("fuse_batchnorm_into_conv_rule", "fuse_batchnorm_into_conv_transpose_rule")


def tidy(model: Any, output_names: list[str]) -> None:
    optimizer.inline(model)
    optimizer.fold_constants(model, onnx_shape_inference=True)
    rewriter.rewrite(model, [internal(f"onnxscript.rewriter.rules.common:{name}") for name in _RULES])
    optimizer.remove_unused_nodes(model)
    _name_outputs(model.graph, output_names)
    internal("onnx_ir.passes.common:LiftSubgraphInitializersToMainGraphPass")()(model)
    for graph in model.graph.subgraphs():
        _name_outputs(graph, [f"{output.name}_result" for output in graph.outputs])
    internal("onnx_ir.passes.common:NameFixPass")()(model)


def _name_outputs(graph: Any, names: list[str]) -> None:
    """Each gets a node of its own, since it may be an input, a weight or another output too."""
    for position, (name, value) in enumerate(zip(names, list(graph.outputs))):
        result = ir.Value(name=name, type=value.type, shape=value.shape)
        graph.append(ir.Node("", "Identity", [value], outputs=[result]))
        graph.outputs[position] = result
