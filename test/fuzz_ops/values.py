"""Random operands and attributes, with the values at which runtimes tend to part."""

import re

import numpy as np
import onnx
from onnx import helper, numpy_helper

from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TO_ONNX

_DTYPES = {
    f"tensor({onnx.TensorProto.DataType.Name(TO_ONNX[dtype]).lower()})": np.dtype(name)
    for dtype, name in TO_NUMPY.items()
}
_FRACTIONS = [0.0, 1.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 0.7, 0.6, 1.5, 2.5, 0.1, 1 / 3, 1.1]
_EXTREME_FLOATS = [np.nan, np.inf, -np.inf, -0.0, 3e38, -3e38, 1e-40, 2.0**31, 1e10, 300.0]


def parameter_at(parameters, index):
    """The last parameter of a schema may be variadic."""
    return parameters[min(index, len(parameters) - 1)]


def dtypes_of(parameter):
    types = {re.sub(r"seq\((.*)\)", r"\1", type) for type in parameter.types}
    return [dtype for name, dtype in _DTYPES.items() if name in types]


def random_item(dtype, rng, extreme=False):
    if dtype.kind == "b":
        return rng.random() < 0.5
    if dtype.kind == "f":
        return rng.choice(_EXTREME_FLOATS if extreme else _FRACTIONS)
    if dtype.kind not in "iu":
        return rng.choice(["", "a", "a b", "1"])
    limits = np.iinfo(dtype)
    items = [0, 0, 1, 1, 2, 2, 3, 4, 7, -1, -1, -2, -3, -6]
    if extreme:
        items = [limits.min, limits.min + 1, limits.max, 2**31 - 1, -(2**31), 2**53 + 1, 64, 100]
    return rng.choice([item for item in items if limits.min <= item <= limits.max])


def random_array(dtype, shape, rng):
    dtype = np.dtype(dtype)
    items = [random_item(dtype, rng) for _ in range(min(int(np.prod(shape)), 37))]
    return np.resize(np.array(items, dtype), shape)


def attribute_value(case, name, known, rng):
    attribute = case.schema.attributes[name]
    kind, old = attribute.type.name, case.attrs.get(name)
    tensors = case.tensor_positions
    rank = case.operands[tensors[0]].ndim if tensors else 2
    if (seen := known.get((name, kind))) and rng.random() < 0.3:
        return rng.choice(seen)
    if kind == "INT" and name in ("to", "dtype", "output_dtype", "output_datatype"):
        return helper.np_dtype_to_tensor_dtype(rng.choice(list(_DTYPES.values())))
    if kind == "INT":
        return rng.choice([0, 1, 1, 2, 3, -1, rng.randint(-rank - 1, rank + 1)])
    if kind == "FLOAT":
        return rng.choice(_FRACTIONS)
    if kind == "STRING":
        words = re.findall(r"""["'`](\w+)["'`]|\b([A-Z][A-Z_]{2,})\b""", attribute.description)
        return rng.choice([*(seen or [b""]), *("".join(word).encode() for word in words)])
    if kind == "INTS":
        return _integers(name, old, rank, rng)
    if kind == "FLOATS":
        return [rng.choice(_FRACTIONS) for _ in range(len(old) if old else rank)]
    if kind == "TENSOR":
        shape = rng.choice([[1], [1], [], [2, 0], [3]])
        return numpy_helper.from_array(random_array(rng.choice(list(_DTYPES.values())), shape, rng))
    return rng.choice(seen) if seen else None


def _integers(name, old, rank, rng):
    if name == "perm":
        return rng.sample(range(rank), rng.choice([rank, rank, max(rank - 1, 0)]))
    if name == "axes":
        return [rng.randint(-rank, rank) for _ in range(rng.choice([0, 1, 1, 2]))]
    spatial = max(rank - 2, 1) * (2 if name == "pads" else 1)
    length = len(old) if old and rng.random() < 0.9 else rng.choice([spatial] * 6 + [rank, 0])
    items = [0, 0, 1, 1, 2, 3] if "pad" in name else [1, 1, 2, 2, 3, 4, 5]
    return [rng.choice(items) if rng.random() < 0.95 else rng.choice([0, -1, 9]) for _ in range(length)]
