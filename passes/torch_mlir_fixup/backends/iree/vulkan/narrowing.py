"""Rewrites each kernel's SPIR-V, so that it holds only the numbers that the device has."""

from __future__ import annotations

import re
from typing import Any

from iree.compiler import ir

from torch_mlir_fixup.backends.iree.dispatches import node_at
from torch_mlir_fixup.backends.iree.vulkan import longs
from torch_mlir_fixup.backends.iree.vulkan.arithmetic import NoEquivalent, compute
from torch_mlir_fixup.backends.iree.vulkan.memory import Place, as_words, storage_of
from torch_mlir_fixup.backends.iree.vulkan.moves import MOVES
from torch_mlir_fixup.backends.iree.vulkan.values import Form, Values, form_of, parse_form
from torch_mlir_fixup.backends.iree.vulkan.words import Word, emit, part, unpacked
from torch_mlir_fixup.devices.gpus import Gpu
from torch_mlir_fixup.errors import Refusal

# What a kernel declares in order to compute with a type of number, and to store one of a width.
_TO_COMPUTE = {"i8": "Int8", "i16": "Int16", "i64": "Int64", "f16": "Float16", "f64": "Float64"}
_TO_STORE = {f"i{bits}": rf"\w*Storage\w*{bits}Bit\w*|SPV_KHR_{bits}bit_storage" for bits in (8, 16)}
_BRANCHES = ("Branch", "BranchConditional", "Switch", "mlir.merge")
_CHAINS = ("AccessChain", "InBoundsAccessChain")
_NAMES = {"f": "float", "i": "int"}


def narrow(kernel: Any, gpu: Gpu) -> None:
    """`kernel` is a `spirv.module`."""
    names = [_TO_COMPUTE[number] for number in gpu.lacks]
    names += [_TO_STORE[number] for number in gpu.cannot_store if number in _TO_STORE]
    unavailable = re.compile(rf"\b({'|'.join(names)})\b")
    if names and unavailable.search(str(kernel.attributes["vce_triple"])):
        _Narrowing(kernel, gpu).run()
        _declare_less(kernel, unavailable)


def _declare_less(kernel: Any, unavailable: re.Pattern[str]) -> None:
    """IREE's runtime refuses a kernel that declares what the device lacks."""

    def without(names: re.Match[str]) -> str:
        kept = [name for name in names[1].split(", ") if not unavailable.fullmatch(name)]
        if "GroupNonUniformArithmetic" in kept and "GroupNonUniformShuffle" not in kept:
            kept.append("GroupNonUniformShuffle")
        return f"[{', '.join(kept)}]"

    declared = re.sub(r"\[(.*?)\]", without, str(kernel.attributes["vce_triple"]))
    kernel.attributes["vce_triple"] = ir.Attribute.parse(declared)


def _carrier(form: Form) -> Any:
    """The type in which a value passes from block to block."""
    words = form.count * form.words
    if words == 1:
        return ir.Type.parse("i32")
    return ir.Type.parse(f"vector<{words}xi32>" if words <= 4 else f"!spirv.array<{words} x i32>")


class _Narrowing:
    """Writes the new ops before the old ones, which keep their types until the end."""

    def __init__(self, kernel: Any, gpu: Gpu) -> None:
        self._kernel, self._gpu, self._values = kernel, gpu, Values(gpu.lacks)
        self._places: dict[Any, Place] = {}
        self._carried: set[Any] = set()
        self._replaced: list[Any] = []

    def run(self) -> None:
        body = self._kernel.regions[0].blocks[0]
        for op in [each.operation for each in body.operations]:
            if op.name == "spirv.GlobalVariable" and self._needs_words(type := str(op.attributes["type"])):
                op.attributes["type"] = ir.TypeAttr.get(ir.Type.parse(as_words(type)))
            self._regions(op)
        for value in self._carried:
            value.set_type(_carrier(form_of(value)))
        divides = any(op.name[6:] in ("SDiv", "UDiv", "SRem", "UMod", "FDiv") for op in self._replaced)
        for op in reversed(self._replaced):
            op.erase()
        if divides:
            holder = ir.Module.parse(f"spirv.module Logical GLSL450 {{{longs.DIVISION}}}")
            body.append(holder.body.operations[0].regions[0].blocks[0].operations[0])

    def _needs_words(self, pointer: str) -> bool:
        unfit = self._gpu.cannot_store if storage_of(pointer) == "StorageBuffer" else self._gpu.lacks
        return parse_form(pointer).number in unfit

    def _is_lacking(self, value: Any) -> bool:
        return form_of(value).number in self._gpu.lacks

    def _regions(self, op: Any) -> None:
        for block in (block for region in op.regions for block in region.blocks):
            ops = [each.operation for each in block.operations]
            self._receive(block.arguments, ops[0])
            for index, inner in enumerate(ops):
                if len(inner.regions):
                    self._regions(inner)
                    self._receive(inner.results, ops[index + 1])
                    continue
                with ir.InsertionPoint(inner), inner.location:
                    self._op(inner)

    def _receive(self, values: Any, following: Any) -> None:
        for value in filter(self._is_lacking, values):
            self._carried.add(value)
            if all(use.owner.name.removeprefix("spirv.") in _BRANCHES for use in value.uses):
                continue
            form = form_of(value)
            count = form.count * form.words
            with ir.InsertionPoint(following), following.location:
                words = [Word(part(value, index)) for index in range(count)] if count > 1 else [Word(value)]
                self._values.define(value, unpacked(words, 32 * form.words, form.count))

    def _pass_on(self, op: Any) -> None:
        """A value is packed where it is made, since a loop's first and last blocks hold only one op."""
        for index, value in enumerate(list(op.operands)):
            if self._is_lacking(value) and value not in self._carried:
                first, *rest = (each.value for number in self._values.read(value) for each in number)
                with ir.InsertionPoint(value.owner):
                    carrier = _carrier(form_of(value))
                    op.operands[index] = emit("CompositeConstruct", carrier, first, *rest) if rest else first

    def _op(self, op: Any) -> None:
        name, values = op.name.removeprefix("spirv."), self._values
        if name in _BRANCHES:
            return self._pass_on(op)
        if name in ("mlir.addressof", "Variable") and self._needs_words(str(op.result.type)):
            self._declare(op, name)
        elif name in (*_CHAINS, "Load", "Store") and op.operands[0] in self._places:
            self._access(op, name)
        elif not any(
            self._is_lacking(value) or value in self._places for value in (*op.operands, *op.results)
        ):
            return None
        elif name in MOVES:
            values.define(op.result, MOVES[name](op, values))
        else:
            try:
                compute(op, values, self._gpu.subgroup_size)
            except NoEquivalent as missing:
                raise _refusal(op, missing.args[0], self._gpu) from None
        return self._replaced.append(op)

    def _declare(self, op: Any, name: str) -> None:
        type = str(op.result.type)
        base = emit(name, as_words(type), **{key: op.attributes[key] for key in op.attributes})
        self._places[op.result] = place = Place.at(base, type)
        for initial in op.operands:
            place.store(self._values.read(initial))

    def _access(self, op: Any, name: str) -> None:
        place, (_, *others) = self._places[op.operands[0]], op.operands
        if name in _CHAINS:
            self._places[op.result] = place.indexed([self._values.read(index)[0][0] for index in others])
        elif name == "Load":
            self._values.define(op.result, place.load())
        else:
            place.store(self._values.read(others[0]))


def _refusal(op: Any, number: str, gpu: Gpu) -> Refusal:
    node, type = node_at(str(op.location)), _NAMES[number[0]] + number[1:]
    problem = f"it needs {op.name.removeprefix('spirv.')} in {type}, which {gpu} lacks"
    way_out = f"name a GPU that has {type} with --iree-vulkan-target"
    if number == "f64":
        way_out += ", or settle for float32 with --iree-input-demote-f64-to-f32=true"
    subject = f"node '{node}'" if node else "a kernel"
    return Refusal(f"cannot compile {subject}: {problem}\n  way out: {way_out}", nodes={node: problem})
