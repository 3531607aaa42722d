"""What the integers of an input stand for: rows of a table, or a mask."""

from __future__ import annotations

from torch_mlir_fixup.ir.graph import Function, Value

_KEEP_CONTENTS = (
    "Identity",
    "Cast",
    "Reshape",
    "Flatten",
    "Squeeze",
    "Unsqueeze",
    "Transpose",
    "Expand",
    "Slice",
)
# For each op, the operand that holds indices, the one that they point into, and the attribute of the axis.
_LOOKUPS = {
    **dict.fromkeys(["Gather", "GatherElements", "ScatterElements"], ((1, 0, "axis"),)),
    "GatherBlockQuantized": ((1, 0, "gather_axis"),),
    "EmbedLayerNormalization": ((0, 2, ""), (1, 4, ""), (8, 3, "")),
}


def input_behind(value: Value) -> Value:
    """The first value that has the same elements."""
    while (source := value.producer) and source.op.removeprefix("onnx.") in _KEEP_CONTENTS:
        value = source.operand(0)
    return value


def table_sizes(function: Function) -> dict[str, int]:
    """For each input of indices, such as token ids, the size of the smallest table that it points into."""
    sizes: dict[str, int] = {}
    for node in function.body.walk():
        for indices_at, table_at, attribute in _LOOKUPS.get(node.op.removeprefix("onnx."), ()):
            indices, table = node.optional_operand(indices_at), node.optional_operand(table_at)
            if not indices or not table or (arg := input_behind(indices)) not in function.body.args:
                continue
            shape, axis = table.tensor.shape or (), node.attrs.get(attribute, 0)
            if -len(shape) <= axis < len(shape) and isinstance(size := shape[axis], int) and size:
                sizes[arg.name] = min(size, sizes.get(arg.name, size))
    return sizes


def is_a_mask(name: str) -> bool:
    """Only the name tells: the graph merely casts, sums or multiplies it."""
    return "mask" in name.lower()
