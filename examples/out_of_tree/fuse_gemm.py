"""Add(MatMul(a, b), bias) => Gemm(a, b, bias)"""

import re

from torch_mlir import ir


def is_onnx(op, name):
    return isinstance(op, ir.OpView) and "name" in op.attributes and op.attributes["name"].value == name


def float_sizes(value):
    """["?", "4"] for !torch.vtensor<[?,4],f32>. The bindings have no class for torch's types."""
    match = re.fullmatch(r"!torch\.vtensor<\[(.+)\],f32>", str(value.type))
    return match[1].split(",") if match else []


def fuse_gemm(add, rewriter):
    if not is_onnx(add, "onnx.Add") or not is_onnx(add.operands[0].owner, "onnx.MatMul"):
        return True
    product, bias = add.operands
    a, b = product.owner.operands
    if len(float_sizes(a)) != 2 or len(float_sizes(b)) != 2:
        return True
    # Unlike Add, Gemm does not stretch the product to fit the bias.
    columns = float_sizes(b)[1]
    if columns == "?" or float_sizes(bias) != [columns]:
        return True
    with rewriter.ip, add.location:
        name = {"name": ir.StringAttr.get("onnx.Gemm")}
        gemm = ir.Operation.create("torch.operator", [add.result.type], [a, b, bias], name)
    rewriter.replace_op(add, gemm)


def populate_patterns(patterns):
    patterns.add("torch.operator", fuse_gemm)
