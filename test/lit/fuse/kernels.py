"""Prints the kernels that a model becomes for a CPU with AVX2, and the ONNX ops that are left to IREE."""

import sys
from pathlib import Path

import numpy as np
import onnx.parser

from torch_mlir_fixup import targets
from torch_mlir_fixup.ir.formulas import Index
from torch_mlir_fixup.ir.launches import KIND, as_launch
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE
from torch_mlir_fixup.runtime.processors import Processor


def shown(term):
    """With no offsets, but for the positions that they gather by."""
    if isinstance(term, Index):
        return [shown(atom) for atom in term.atoms if atom.op == "position"]
    if term.op == "constant":
        return f"{float.fromhex(term.data) if term.dtype[0] == 'f' else term.data:g}"
    inner = ", ".join(
        text for arg in term.args for text in (shown(arg) if isinstance(arg, Index) else [shown(arg)])
    )
    name = f"all_{term.data[0]}" if term.op == "reduce" else f"t{term.data}" if term.op == "load" else term.op
    return f"{name}({inner})" if inner else name


def describe(kernel):
    pieces = getattr(
        kernel, "pieces", [kernel.piece] if hasattr(kernel, "piece") and kernel.has_formula else []
    )
    formulas = [f"{piece.rank}D {shown(piece.value)}" for piece in pieces]
    formulas += [shown(kernel.formula)] if hasattr(kernel, "formula") else []
    return f"{kernel.name}: {' | '.join(formulas)}" if formulas else kernel.name


def main(path):
    lines = [line for line in Path(path).read_text().splitlines() if not line.startswith("//")]
    target = targets.iree_module(Processor("x86_64", ("avx", "avx2", "f16c", "fma")))
    for text in "\n".join(lines).strip().split("\n\n"):
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> {text}'
        )
        for info in [info for info in model.graph.input if info.name[0].isupper()]:
            shape = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            weights = np.random.default_rng(0).uniform(1, 99, shape).astype(dtype)
            model.graph.initializer.append(onnx.numpy_helper.from_array(weights, info.name))
            model.graph.input.remove(info)
        program = import_program(model, Path())
        Runner(PIPELINE, target=target).run(program, Report())
        print(f"model {model.graph.name}")
        constants = set()
        for node in program.functions[0].body.walk():
            if node.kind == KIND:
                print(describe(as_launch(node).kernel))
            elif constants.issuperset(node.reads()):
                constants.update(node.results)
            elif node.is_onnx and node.op not in ("onnx.Squeeze", "onnx.Unsqueeze", "onnx.Reshape"):
                print(f"IREE: {node.op}")
        print("end")


if __name__ == "__main__":
    main(sys.argv[1])
