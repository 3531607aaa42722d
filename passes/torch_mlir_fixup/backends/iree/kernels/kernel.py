"""What a kernel is, and the MLIR that launches it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from torch_mlir_fixup.backends.iree.kernels.buffers import Buffer, count_of
from torch_mlir_fixup.backends.iree.kernels.code import INDEX, Code, Value, joined
from torch_mlir_fixup.runtime.processors import Processor

Shape = list[Value]
# The integers that a kernel is launched with, by name. Each is a value or a list of values.
Plan = SimpleNamespace
# With this, IREE neither tiles nor vectorises the function.
_AS_IT_IS = "#iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Default>>"
_OPAQUE_FLAG = "fixup.opaque_flag"


@dataclass(frozen=True)
class Machine:
    """`lanes` floats fill a register. A tile of `rows` by `width` sums stays in the registers."""

    lanes: int
    rows: int
    width: int
    # How many lanes one instruction gives that multiplies pairs of integers and adds each pair up.
    pair_lanes: int = 0
    # One instruction adds four products of bytes to a lane, and does not saturate.
    has_vnni: bool = False

    @staticmethod
    def of(processor: Processor) -> Machine:
        features = processor.features
        if "avx512bw" in features:
            return Machine(16, 8, 32, 16, "avx512vnni" in features)
        if "avx" in features:
            return Machine(8, 6, 16, 8 if "avx2" in features else 4, "avxvnni" in features)
        if processor.architecture == "aarch64":
            return Machine(4, 6, 16)
        return Machine(4, 4, 8, 4 if processor.architecture == "x86_64" else 0)

    def for_integers(self) -> Machine:
        """Their products take a register before they are added, and AVX2 has only sixteen."""
        return replace(self, rows=5) if self.lanes == 8 and not self.has_vnni else self


@dataclass(frozen=True)
class Kernel(ABC):
    """Equal kernels share their code, so sizes belong into the plan and not into the fields.

    None works in place, since IREE can miss that the result of an If is a tensor which others still read.
    """

    machine: Machine

    @abstractmethod
    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        """On the host, from the shapes of the operands and the results. `tasks` counts the workgroups."""

    @abstractmethod
    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        """One workgroup. The buffers are the operands, then the results."""

    def element_of(self, index: int, stored: str) -> str:
        """As what it reads a buffer."""
        return "i8" if stored == "i1" else stored


@dataclass(frozen=True)
class TensorForm:
    """A builtin tensor type. None is a dynamic size."""

    element: str
    sizes: tuple[int | None, ...]

    def __str__(self) -> str:
        return (
            "tensor<"
            + "".join(f"{'?' if size is None else size}x" for size in self.sizes)
            + f"{self.element}>"
        )

    def with_sizes(self, shape: Shape) -> str:
        dynamic = [value for value, size in zip(shape, self.sizes) if size is None]
        return f"{self}{{{joined(dynamic)}}}" if dynamic else str(self)


class Launches:
    """The kernels of one module, and for each signature a function that launches one.

    Such a function takes the operands, and then each dynamic size of the results as an `i64`.
    """

    def __init__(self) -> None:
        self._kernels: dict[tuple[Kernel, tuple[str, ...]], str] = {}
        self._functions: dict[object, str] = {}
        self._texts: list[str] = []

    def text(self) -> str:
        return "\n".join(self._texts)

    def function(self, kernel: Kernel, operands: Sequence[TensorForm], results: Sequence[TensorForm]) -> str:
        key = kernel, tuple(operands), tuple(results)
        if key not in self._functions:
            self._functions[key] = name = f"fixup.launch_{len(self._functions)}"
            self._texts.append(self._launch(name, kernel, operands, results))
        return self._functions[key]

    def barrier(self, form: TensorForm) -> str:
        """A function that returns its operand, and through which IREE fuses nothing."""
        if form not in self._functions:
            self._functions[form] = name = f"fixup.barrier_{len(self._functions)}"
            code = Code()
            given = code.fresh(str(form))
            sized = form.with_sizes(_shape_of(given, form))
            hidden = code.op(f"util.optimization_barrier {given} : {form}", str(form))
            code.line(
                f"util.return {code.op(f'flow.tensor.tie_shape {hidden} : {sized}', str(form))} : {form}"
            )
            self._texts.append(f"util.func private @{name}({given}: {form}) -> {form} {{\n{code.text()}\n}}")
        return self._functions[form]

    def opaque_flag(self) -> str:
        """A function that returns its `i1`, and through which nothing folds."""
        if _OPAQUE_FLAG not in self._functions:
            self._functions[_OPAQUE_FLAG] = _OPAQUE_FLAG
            body = "%hidden = util.optimization_barrier %flag : i1\nutil.return %hidden : i1"
            self._texts.append(f"util.func private @{_OPAQUE_FLAG}(%flag: i1) -> i1 {{\n{body}\n}}")
        return _OPAQUE_FLAG

    def _launch(
        self, name: str, kernel: Kernel, operands: Sequence[TensorForm], results: Sequence[TensorForm]
    ) -> str:
        code = Code()
        tensors = [code.fresh(str(form)) for form in operands]
        arguments = list(tensors)
        shapes = [_shape_of(tensor, form) for tensor, form in zip(tensors, operands)]
        for form in results:
            given = [code.fresh("i64") if size is None else size for size in form.sizes]
            arguments += [size for size in given if isinstance(size, Value)]
            shapes.append([_as_index(code, size) for size in given])
        plan = kernel.plan(code, shapes)
        lengths = [count_of(shape, code) for shape in shapes]
        integers = [*lengths, *_flattened(plan)]
        forms = [*operands, *results]
        symbol = self._executable(kernel, tuple(form.element for form in forms), len(operands), plan)
        types = [form.with_sizes(shape) for form, shape in zip(forms, shapes)]
        signature = f"({joined(types[: len(operands)] + [INDEX] * len(integers))})"
        outputs = [code.fresh(str(form)) for form in results]
        call = f"flow.dispatch @{symbol}::@{symbol}[{plan.tasks}]({joined([*tensors, *integers])})"
        code.line(f"{joined(outputs)} = {call} : {signature} -> ({joined(types[len(operands) :])})")
        code.line(f"util.return {joined(outputs)} : {joined(results)}")
        return (
            f"util.func private @{name}({_declared(arguments)}) -> ({joined(results)}) {{\n{code.text()}\n}}"
        )

    def _executable(self, kernel: Kernel, elements: tuple[str, ...], operands: int, plan: Plan) -> str:
        key = kernel, (*elements, str(len(_flattened(plan))))
        if key not in self._kernels:
            self._kernels[key] = name = f"fixup_{type(kernel).__name__}_{len(self._kernels)}"
            self._texts.append(_executable_text(name, kernel, elements, operands, plan))
        return self._kernels[key]


def _executable_text(name: str, kernel: Kernel, elements: Sequence[str], operands: int, plan: Plan) -> str:
    code = Code()
    bindings = [code.fresh("!stream.binding") for _ in elements]
    lengths = [code.fresh(INDEX) for _ in elements]
    own_plan = Plan(**{key: _fresh_like(code, value) for key, value in vars(plan).items()})
    buffers: list[Buffer] = []
    for index, (binding, length) in enumerate(zip(bindings, lengths)):
        element = kernel.element_of(index, elements[index])
        type = f"memref<?x{element}>"
        span = f"stream.binding.subspan {binding}[{code.constant(0)}] : !stream.binding -> {type}{{{length}}}"
        buffers.append(Buffer(code.op(span, type), element))
    kernel.run(code, code.op("stream.dispatch.workgroup.id[0] : index", INDEX), own_plan, buffers)
    arguments = _declared([*bindings[:operands], *lengths, *_flattened(own_plan), *bindings[operands:]])
    return f"""stream.executable private @{name} {{
stream.executable.export public @{name} workgroups(%tasks: index) -> (index, index, index) {{
%one = arith.constant 1 : index
stream.return %tasks, %one, %one : index, index, index
}}
builtin.module {{
func.func @{name}({arguments}) attributes {{translation_info = {_AS_IT_IS}}} {{
{code.text()}
return
}}}}}}"""


def _shape_of(tensor: Value, form: TensorForm) -> Shape:
    code, shape = tensor.code, []
    for axis, size in enumerate(form.sizes):
        if size is None:
            shape.append(code.op(f"tensor.dim {tensor}, {code.constant(axis)} : {form}", INDEX))
        else:
            shape.append(code.constant(size))
    return shape


def _as_index(code: Code, size: Value | int) -> Value:
    return size.convert("index_cast", INDEX) if isinstance(size, Value) else code.constant(size)


def _flattened(plan: Plan) -> list[Value]:
    return [item for value in vars(plan).values() for item in (value if isinstance(value, list) else [value])]


def _fresh_like(code: Code, value: Any) -> Any:
    return [code.fresh(INDEX) for _ in value] if isinstance(value, list) else code.fresh(INDEX)


def _declared(arguments: Sequence[Value]) -> str:
    return joined([f"{argument}: {argument.type}" for argument in arguments])
