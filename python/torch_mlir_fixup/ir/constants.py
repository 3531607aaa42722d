"""Constant tensors, read only on demand so that weights are never copied to be analysed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch_mlir import ir

from torch_mlir_fixup.facts.dtypes import FROM_NUMPY, STRING, TO_NUMPY
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.limits import MAX_FOLDED_ELEMENTS

Raw = bytes | memoryview
_BLOB = re.compile(r'"0x[0-9A-Fa-f]{8}([0-9A-Fa-f]*)"')


@dataclass(eq=False)
class Constant:
    """`read` gives the elements in ONNX's `raw_data` layout, or None if they were elided."""

    dtype: str
    shape: tuple[int, ...]
    read: Callable[[], Raw | None]
    name: str = ""
    strings: tuple[bytes, ...] = ()
    attribute: Any = None
    # The other layouts that have been made of it.
    derived: dict[Hashable, Constant] = field(default_factory=dict)

    @staticmethod
    def of_array(array: Array) -> Constant:
        return Constant(FROM_NUMPY[array.dtype.name], array.shape, array.tobytes)

    @staticmethod
    def of_attribute(attribute: Any) -> Constant:
        dtype = str(attribute.type.element_type)
        dtype = {"i64": "si64", "i32": "si32"}.get(dtype, dtype)
        return Constant(
            dtype, tuple(attribute.type.shape), lambda: _read(attribute, dtype), attribute=attribute
        )

    @property
    def is_small(self) -> bool:
        return math.prod(self.shape) <= MAX_FOLDED_ELEMENTS

    def small_array(self) -> Array | None:
        return self.array() if self.is_small else None

    def array(self) -> Array | None:
        if self.dtype not in TO_NUMPY or (raw := self.read()) is None:
            return None
        return np.frombuffer(raw, TO_NUMPY[self.dtype]).reshape(self.shape)

    def to_attribute(self) -> Any:
        if self.attribute is None:
            self.attribute = self._make_attribute()
        return self.attribute

    def _make_attribute(self) -> Any:
        element = ir.Type.parse(self.dtype)
        type = ir.RankedTensorType.get(self.shape, element)
        if self.dtype == STRING:
            texts = (str(ir.StringAttr.get(text)) for text in self.strings)
            nested = np.array(list(texts), object).reshape(self.shape).tolist()
            return ir.Attribute.parse(f"dense<{_bracketed(nested) if self.strings else ''}> : {type}")
        if (array := self.small_array()) is not None:
            return ir.DenseElementsAttr.get(array.ravel(), type=element, shape=list(self.shape))
        name = re.sub(r"\W", "_", "_" + self.name, flags=re.ASCII)
        return ir.DenseResourceElementsAttr.get_from_buffer(self.read(), name, type, alignment=8)


def is_resource(attribute: Any) -> bool:
    """The bindings hand a `dense_resource` over as a plain attribute."""
    try:
        return bool(ir.DenseResourceElementsAttr(attribute))
    except ValueError:
        return False


def _bracketed(nested: Any) -> str:
    return nested if isinstance(nested, str) else f"[{', '.join(map(_bracketed, nested))}]"


def _read(attribute: Any, dtype: str) -> Raw | None:
    if is_resource(attribute):
        # A resource has no buffer protocol. Printed on a module of its own, it shows as hex.
        holder = ir.Module.create(ir.Location.unknown(attribute.context))
        holder.operation.attributes["fixup.blob"] = attribute
        blob = _BLOB.search(str(holder))
        return bytes.fromhex(blob[1]) if blob else None
    if dtype in TO_NUMPY:
        return np.asarray(attribute).tobytes()
    if dtype == "bf16":
        singles = np.array(list(ir.DenseFPElementsAttr(attribute)), np.float32)
        return (singles.view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return None
