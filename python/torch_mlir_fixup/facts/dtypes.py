"""Element types, named as MLIR spells them."""

import math
import re

from torch_mlir_fixup.facts.dims import Bounds

# MLIR spelling: (number in ONNX's TensorProto.DataType, NumPy name if NumPy has the type itself)
_TABLE: dict[str, tuple[int, str | None]] = {
    "f32": (1, "float32"),
    "ui8": (2, "uint8"),
    "si8": (3, "int8"),
    "ui16": (4, "uint16"),
    "si16": (5, "int16"),
    "si32": (6, "int32"),
    "si64": (7, "int64"),
    "!torch.str": (8, None),
    "i1": (9, "bool"),
    "f16": (10, "float16"),
    "f64": (11, "float64"),
    "ui32": (12, "uint32"),
    "ui64": (13, "uint64"),
    "complex<f32>": (14, None),
    "complex<f64>": (15, None),
    "bf16": (16, None),
    "f8E4M3FN": (17, None),
    "f8E4M3FNUZ": (18, None),
    "f8E5M2": (19, None),
    "f8E5M2FNUZ": (20, None),
    "ui4": (21, None),
    "si4": (22, None),
    "f4E2M1FN": (23, None),
    "f8E8M0FNU": (24, None),
    "ui2": (25, None),
    "si2": (26, None),
}

STRING = "!torch.str"
TO_ONNX = {dtype: number for dtype, (number, _) in _TABLE.items()}
FROM_ONNX = {number: dtype for dtype, number in TO_ONNX.items()}
TO_NUMPY = {dtype: name for dtype, (_, name) in _TABLE.items() if name}
FROM_NUMPY = {name: dtype for dtype, name in TO_NUMPY.items()}

# PyTorch's numbers for the types that torch-mlir knows by number.
TORCH_DTYPES = {"ui8": 0, "si8": 1, "si16": 2, "si32": 3, "si64": 4, "f16": 5, "f32": 6, "f64": 7, "i1": 11}

INTEGER_RANGES: dict[str | None, Bounds] = {
    "i1": (0, 1),
    **{f"si{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": (0, 2**bits - 1) for bits in (8, 16, 32, 64)},
}
INT64_MAX = INTEGER_RANGES["si64"][1]


def byte_size(dtype: str, shape: tuple[int, ...]) -> int:
    """The length of a tensor's `raw_data`."""
    width = re.search(r"\d+", dtype)
    bits = 8 if dtype == "i1" or not width else int(width[0])
    if dtype.startswith("complex"):
        bits *= 2
    return (math.prod(shape) * bits + 7) // 8
