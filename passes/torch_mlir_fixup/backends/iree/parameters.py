"""`--externalize-params`: the weights leave the IR for an archive, as with `iree-import-onnx`."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, byte_size
from torch_mlir_fixup.files import release_mapped_pages
from torch_mlir_fixup.ir.constants import Constant, Raw
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.graph import Node, Program, Value
from torch_mlir_fixup.ir.types import OtherType
from torch_mlir_fixup.runtime.description import Parameter

# torch-mlir must see a constant that gives sizes, axes or pads, and those are integers.
_LEAST_INTEGERS = 129
# IREE reads an aligned entry where it lies, and copies any other.
_ALIGNMENT = 64


class Parameters:
    def __init__(self, scope: str, least_elements: int, are_imported: bool = False) -> None:
        """Those that `are_imported` end up in the module, so no user sees their names."""
        self._are_imported = are_imported
        self.scope, self._least_elements = scope, least_elements
        self.names: dict[Constant, str] = {}

    def take_from(self, program: Program) -> None:
        """Replace each large constant by the load of a global. The program is not written yet."""
        context = program.module.context
        context.allow_unregistered_dialects = True
        taken: set[str] = {function.name for function in program.functions}

        def load(node: Node, nodes: list[Node]) -> list[Value] | None:
            constant = node.attrs.get("value") if node.kind == "onnx.Constant" else None
            if not isinstance(constant, Constant) or not self._is_large(constant):
                return None
            if constant not in self.names:
                own_name = constant.name or node.name or "constant"
                wanted = f"weights_{len(self.names)}" if self._are_imported else own_name
                self.names[constant] = _unused(wanted, taken)
                self._declare(program.module, constant)
            symbol = ir.FlatSymbolRefAttr.get(self.names[constant])
            builtin, result = Value(OtherType(_builtin_type(constant))), Value(node.results[0].type)
            nodes.append(Node("util.global.load", [], [builtin], {"global": symbol}, like=node))
            nodes.append(Node("torch_c.from_builtin_tensor", [builtin], [result], like=node))
            return [result]

        with context, ir.Location.unknown():
            for function in program.functions:
                function.is_edited |= rewrite(function.body, load)

    def _is_large(self, constant: Constant) -> bool:
        if constant.dtype not in (*TO_NUMPY, "bf16") or constant.dtype == "i1":
            return False
        least = max(self._least_elements, _LEAST_INTEGERS if constant.dtype in ("si32", "si64") else 2)
        return math.prod(constant.shape) >= least

    def _declare(self, module: Any, constant: Constant) -> None:
        name, type = ir.StringAttr.get(self.names[constant]), _builtin_type(constant)
        dialect = "flow" if self._are_imported else "stream"
        source = f"#{dialect}.parameter.named<{ir.StringAttr.get(self.scope)}::{name}> : {type}"
        attributes = {
            "sym_name": name,
            "sym_visibility": ir.StringAttr.get("private"),
            "type": ir.TypeAttr.get(ir.Type.parse(type)),
            "initial_value": ir.Attribute.parse(source),
        }
        ir.Operation.create(
            "util.global", attributes=attributes, ip=ir.InsertionPoint.at_block_begin(module.body)
        )

    def size(self) -> int:
        return sum(byte_size(constant.dtype, constant.shape) for constant in self.names)

    def described(self) -> dict[str, Parameter]:
        return {name: _described(constant) for constant, name in self.names.items()}

    def save(self, path: Path) -> None:
        import iree.runtime

        index = iree.runtime.ParameterIndex()
        for constant, name in self.names.items():
            # IREE's own Python writers put this beside an entry.
            form = {"type": "Tensor", "dtype": _described(constant).dtype, "shape": constant.shape}
            index.add_buffer(name, _elements(constant, name), metadata=f"TENSORv0:{json.dumps(form)}")
        try:
            index.create_archive_file(str(path))
        except (ValueError, RuntimeError) as error:
            raise FixupError(f"cannot write the archive of the weights: {error}") from None

    def save_one_by_one(self, path: Path) -> None:
        """As a safetensors file of bytes.

        Unlike an archive, that needs only one constant in memory at a time.
        """
        entries, starts, end = {}, [], 0
        for constant, name in self.names.items():
            starts.append(start := end + -end % _ALIGNMENT)
            end = start + byte_size(constant.dtype, constant.shape)
            entries[name] = {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        header = json.dumps(entries).encode()
        header += b" " * (-(8 + len(header)) % _ALIGNMENT)
        with path.open("wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for (constant, name), start in zip(self.names.items(), starts):
                file.seek(8 + len(header) + start)
                file.write(_elements(constant, name))
                release_mapped_pages()


def _described(constant: Constant) -> Parameter:
    dtype = TO_NUMPY.get(constant.dtype, "bfloat16")
    return Parameter(dtype, list(constant.shape), byte_size(constant.dtype, constant.shape))


def _elements(constant: Constant, name: str) -> Raw:
    if (data := constant.read()) is None:
        raise FixupError(f"the input does not hold the elements of constant '{name}'")
    return data


def _builtin_type(constant: Constant) -> str:
    element = constant.dtype.replace("si", "i").replace("ui", "i")
    return f"tensor<{''.join(f'{size}x' for size in constant.shape)}{element}>"


def _unused(wanted: str, taken: set[str]) -> str:
    name = base = wanted.replace(":", "_")
    while name in taken:
        name = f"{base}_{len(taken)}" if name == base else f"{name}_"
    taken.add(name)
    return name
