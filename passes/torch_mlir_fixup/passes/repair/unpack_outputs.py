"""Returns a sequence of known length as its tensors, and an optional as a flag and a tensor.

No backend can return either. An absent optional returns zeros, with 0 for each dynamic size.
"""

from __future__ import annotations

from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.values import Maybe, Sequence, Tensor
from torch_mlir_fixup.ir.graph import Block, Value
from torch_mlir_fixup.ir.types import UNTYPED, ListType, OptionalType, Type
from torch_mlir_fixup.limits import MAX_LISTED_ITEMS
from torch_mlir_fixup.passes.framework.unit import Unit


def run(unit: Unit) -> bool:
    function = unit.function
    if not (function.public and function.opset) or all(map(_is_plain, function.declared)):
        return False
    unit.analyze()
    build = Builder(function.body.nodes, None, function.opset)
    outputs: list[tuple[str, Value, Type]] = []
    changed = False
    for name, value, declared in zip(function.output_names, function.body.outputs, function.declared):
        parts = _parts(build, name, value)
        if parts is None:
            outputs.append((name, value, declared))
            continue
        changed = True
        function.unpacked_outputs[name] = list(parts)
        unit.note(f"output '{name}' became " + (", ".join(f"'{part}'" for part in parts) or "nothing"))
        outputs += [(part, tensor, UNTYPED) for part, tensor in parts.items()]
    function.output_names = [name for name, _, _ in outputs]
    function.body.outputs = [value for _, value, _ in outputs]
    function.declared = [type for _, _, type in outputs]
    return changed


def _is_plain(type: Type) -> bool:
    return not isinstance(type, ListType | OptionalType)


def _parts(build: Builder, name: str, value: Value) -> dict[str, Value] | None:
    fact = value.fact
    if isinstance(fact, Sequence) and isinstance(fact.length, int) and fact.length <= MAX_LISTED_ITEMS:
        return {f"{name}.{index}": build.onnx("SequenceAt", value, index) for index in range(fact.length)}
    if not isinstance(fact, Maybe):
        return None
    present = build.onnx("OptionalHasElement", value)
    if fact.present == 0:
        return {f"{name}.present": present}
    if fact.present == 1 and isinstance(fact.content, Sequence):
        return _parts(build, name, build.onnx("OptionalGetElement", value))
    if not isinstance(fact.content, Tensor) or fact.content.shape is None or fact.content.dtype is None:
        return None
    absent, given = Block(), Block()
    sizes = [dim if isinstance(dim, int) else 0 for dim in fact.content.shape]
    absent.outputs = [build.within(absent.nodes).zeros(fact.content.dtype, sizes)]
    given.outputs = [build.within(given.nodes).onnx("OptionalGetElement", value)]
    choice = build.add("onnx.If", [present], [Value()])
    choice.name, choice.blocks = name, [absent, given]
    return {f"{name}.present": present, name: choice.results[0]}
