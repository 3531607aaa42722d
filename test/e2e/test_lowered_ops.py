"""The list of ops that we leave to torch-mlir is true to the installed wheel."""

import contextlib

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from support.node_tests import node_tests
from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.framework.library import members
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.passes.workarounds.torch_mlir.name_unsupported import LOWERED

TRIES = 4
# These become tensors and control flow of torch, or are never lowered on their own.
REPAIRED = ("Sequence", "Optional", "SplitToSequence", "ConcatFromSequence", "Loop", "Scan", "Upsample")


def lowers(model):
    with contextlib.suppress(ir.MLIRError, FixupError):
        module = import_onnx(model)
        passes = "builtin.module(func.func(convert-torch-onnx-to-torch))"
        PassManager.parse(passes, module.context).run(module.operation)
        return "torch.operator" not in str(module)
    return False


def test_the_list_is_true():
    replaced = {op.removeprefix("onnx.") for decomposition in members(sets.ALL) for op in decomposition.ops}
    models = {}
    for test in node_tests():
        [node, *others] = test.model.graph.node
        if not others and not node.domain and not node.op_type.startswith(REPAIRED):
            models.setdefault(node.op_type, []).append(test.model)
    tested = {op for op in models if op in LOWERED or op not in replaced}
    lowering = {op for op in tested if any(map(lowers, models[op][:: len(models[op]) // TRIES + 1]))}
    assert len(lowering) > 100
    assert lowering - {"Scatter"} <= LOWERED
    # The node tests of these have only run-time operands, which a decomposition takes.
    assert (tested & LOWERED) - lowering <= replaced
