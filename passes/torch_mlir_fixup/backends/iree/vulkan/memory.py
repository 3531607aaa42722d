"""Buffers and variables of numbers that the device cannot store, as arrays of words."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.vulkan.values import Form, parse_form
from torch_mlir_fixup.backends.iree.vulkan.words import ONES, Bits, Word, emit, packed, unpacked, word
from torch_mlir_fixup.errors import UpstreamChanged


def storage_of(pointer: str) -> str:
    return pointer.rpartition(", ")[2].removesuffix(">")


def as_words(pointer: str) -> str:
    """The type that takes the place of this type of pointer."""
    form, storage = parse_form(pointer), storage_of(pointer)
    if storage == "Function":
        return f"!spirv.ptr<!spirv.array<{form.count * form.words} x i32>, Function>"
    stride = re.search(r"stride=(\d+)", pointer)
    if stride and int(stride[1]) * 8 != math.prod(form.sizes[1:]) * form.width:
        raise UpstreamChanged(f"IREE leaves gaps between the elements of {pointer}")
    words = math.ceil(form.count * form.width / 32)
    array = f"!spirv.array<{words} x i32" if words else "!spirv.rtarray<i32"
    layout = ", stride=4> [0]" if stride else ">"
    return f"!spirv.ptr<!spirv.struct<({array}{layout})>, {storage}>"


@dataclass(frozen=True)
class Place:
    """What a pointer meant: a `form`, which begins `start` numbers into the array of words at `base`."""

    base: Any
    storage: str
    form: Form
    start: Word
    # The first index into a struct picks its only member.
    is_struct: bool

    @staticmethod
    def at(base: Any, old_type: str) -> Place:
        return Place(base, storage_of(old_type), parse_form(old_type), word(0), "struct<" in old_type)

    def indexed(self, indices: Sequence[Word]) -> Place:
        start, sizes = self.start, self.form.sizes
        for index in indices[self.is_struct :]:
            sizes = sizes[1:]
            start += index * math.prod(sizes)
        return replace(self, form=Form(self.form.number, sizes), start=start, is_struct=False)

    def load(self) -> list[Bits]:
        count, width = self.form.count, self._width
        if count * width % 32 == 0:
            return unpacked([_load(pointer) for pointer in self._whole_words()], width, count)
        return [((_load(pointer) >> shift).low_bits(width),) for pointer, shift in self._fields()]

    def store(self, numbers: Sequence[Bits]) -> None:
        width = self._width
        if self.form.count * width % 32 == 0:
            for pointer, each in zip(self._whole_words(), packed(numbers, width)):
                emit("Store", None, pointer, each.value)
            return
        # Other threads write the rest of the word.
        scope = "Workgroup" if self.storage == "Workgroup" else "Device"
        order = {
            "memory_scope": ir.Attribute.parse(f"#spirv.scope<{scope}>"),
            "semantics": ir.Attribute.parse("#spirv.memory_semantics<None>"),
        }
        for (pointer, shift), (number,) in zip(self._fields(), numbers):
            emit("AtomicAnd", "i32", pointer, ((word(2**width - 1) << shift) ^ ONES).value, **order)
            emit("AtomicOr", "i32", pointer, (number << shift).value, **order)

    @property
    def _width(self) -> int:
        """A thread's own variables live in registers, where packing gains nothing."""
        return 32 * self.form.words if self.storage == "Function" else self.form.width

    def _whole_words(self) -> list[Any]:
        width = self._width
        first = self.start * (width // 32) if width >= 32 else self.start.apply("UDiv", 32 // width)
        return [self._pointer(first + index) for index in range(self.form.count * width // 32)]

    def _fields(self) -> list[tuple[Any, Word]]:
        """For each number, its word and its lowest bit there."""
        per_word = 32 // self._width
        indices = [self.start + index for index in range(self.form.count)]
        return [
            (self._pointer(index.apply("UDiv", per_word)), (index & (per_word - 1)) * self._width)
            for index in indices
        ]

    def _pointer(self, index: Word) -> Any:
        member = [] if self.storage == "Function" else [word(0).value]
        return emit("AccessChain", f"!spirv.ptr<i32, {self.storage}>", self.base, *member, index.value)


def _load(pointer: Any) -> Word:
    return Word(emit("Load", "i32", pointer))
