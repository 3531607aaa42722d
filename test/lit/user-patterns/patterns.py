from torch_mlir import ir


def name_of(op):
    return op.attributes["name"].value


def drop_marker(op, rewriter):
    if name_of(op) != "onnx.Marker":
        return True
    rewriter.replace_op(op, [op.operands[0]])


def negate_softmax(op, rewriter):
    """Each run adds a Neg, so a test can count the runs."""
    if name_of(op) != "onnx.Softmax":
        return True
    with rewriter.ip, op.location:
        copy = op.operation.clone()
        name = {"name": ir.StringAttr.get("onnx.Neg")}
        negated = ir.Operation.create("torch.operator", [op.result.type], [copy.result], name)
    rewriter.replace_op(op, negated)


def populate_patterns(patterns):
    patterns.add("torch.operator", drop_marker)
    patterns.add("torch.operator", negate_softmax)
