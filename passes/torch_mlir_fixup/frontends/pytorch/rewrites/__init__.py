"""Changes to a TorchScript graph that keep its meaning, and steer the exporter past faults of its passes."""

from __future__ import annotations

from typing import Any

from torch_mlir_fixup.frontends.pytorch.internals import internal
from torch_mlir_fixup.frontends.pytorch.rewrites.editing import blocks_in, nodes_in
from torch_mlir_fixup.frontends.pytorch.rewrites.lists import keep_write_in_inner_loop
from torch_mlir_fixup.frontends.pytorch.rewrites.numbers import keep_number_types
from torch_mlir_fixup.frontends.pytorch.rewrites.writes import (
    copy_results_of_write,
    copy_written_inputs,
    copy_yields,
)


def prepare_for_export(graph: Any) -> None:
    # The exporter knows `F.interpolate` by its call, so that step must come before inlining.
    internal("torch._C:_jit_pass_onnx_function_substitution")(graph)
    internal("torch._C:_jit_pass_inline")(graph)
    for block in list(blocks_in(graph.block())):
        copy_written_inputs(graph, block)
    for block in list(blocks_in(graph.block()))[1:]:
        copy_yields(graph, block)
    for node in nodes_in(graph.block()):
        copy_results_of_write(graph, node)
        keep_number_types(graph, node)
    for node in nodes_in(graph.block()):
        keep_write_in_inner_loop(graph, node)
