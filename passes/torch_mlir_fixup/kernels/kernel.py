"""What a kernel is, and the MLIR that launches it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

from torch_mlir_fixup.devices.cpus import Machine
from torch_mlir_fixup.ir.formulas import Term, walk
from torch_mlir_fixup.kernels.buffers import Buffer
from torch_mlir_fixup.kernels.code import INDEX, Code, Value, joined, maximum

Shape = list[Value]
# The integers that a kernel is launched with, by name. Each is a value or a list of values.
Plan = SimpleNamespace
# With this, IREE neither tiles nor vectorises the function.
_AS_IT_IS = "#iree_codegen.translation_info<pipeline = #iree_codegen.no_pipeline>"
_OPAQUE_FLAG = "fixup.opaque_flag"


def threads(code: Code) -> Value:
    """For a plan: how many tasks the device runs at once."""
    device = code.op(f"hal.devices.get {code.constant(0)} : !hal.device", "!hal.device")
    query = f'hal.device.query<{device} : !hal.device> key("hal.dispatch" :: "concurrency")'
    code.line(f"{code.fresh('i1')}, {(count := code.fresh('i64'))} = {query} : i1, i64 = 1 : i64")
    return maximum(count.convert("index_cast", INDEX), 1)


@dataclass(frozen=True)
class Kernel(ABC):
    """Equal kernels share their code, so sizes belong into the plan and not into the fields.

    None works in place, since IREE can miss that the result of an If is a tensor which others still read.
    """

    machine: Machine
    # Whether it delivers its result through `Buffer.put`, and never reads it.
    takes_an_epilogue: ClassVar[bool] = False
    # If so, its plan gets the integers of that formula as one more shape.
    has_formula: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """In a profile."""
        return type(self).__name__

    @property
    def formulas(self) -> list[Term]:
        return []

    @property
    def has_float64(self) -> bool:
        """It may compute in that type although no tensor has it."""
        return any(isinstance(found, Term) and found.dtype == "f64" for found in walk(*self.formulas))

    @property
    def uses_scratch(self) -> bool:
        """If so, a buffer of `plan.scratch` floats comes before its result."""
        return False

    @abstractmethod
    def plan(self, code: Code, shapes: list[Shape]) -> Plan:
        """On the host, from the shapes of the operands and the results. `tasks` counts the workgroups."""

    @abstractmethod
    def run(self, code: Code, task: Value, plan: Plan, buffers: list[Buffer]) -> None:
        """One workgroup. The buffers are the operands, then the results."""

    def count_integers(self, ranks: Sequence[int], of_the_formula: int) -> int:
        """How many it is launched with, for tensors of these ranks."""
        code = Code()
        shapes = [[code.fresh(INDEX)] * rank for rank in [*ranks, of_the_formula]]
        return len(_flattened(self.plan(code, shapes))) + self.uses_scratch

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

    Such a function takes the operands, and then as `i64` each dynamic size of the results and each integer
    of the kernel's formula.
    """

    def __init__(self) -> None:
        self._kernels: dict[tuple[Kernel, tuple[str, ...]], str] = {}
        self._functions: dict[object, str] = {}
        self._texts: list[str] = []

    def text(self) -> str:
        return "\n".join(self._texts)

    def function(
        self, kernel: Kernel, operands: Sequence[TensorForm], results: Sequence[TensorForm], integers: int
    ) -> str:
        key = kernel, tuple(operands), tuple(results), integers
        if key not in self._functions:
            self._functions[key] = name = f"fixup.launch_{len(self._functions)}"
            self._texts.append(self._launch(name, kernel, operands, results, integers))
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
        self,
        name: str,
        kernel: Kernel,
        operands: Sequence[TensorForm],
        results: Sequence[TensorForm],
        count: int,
    ) -> str:
        code = Code()
        tensors = [code.fresh(str(form)) for form in operands]
        arguments = list(tensors)
        if not operands:
            # IREE repeats a kernel that reads nothing for each reader, and later merges the copies again,
            # also if one reader writes to its own.
            operands = [TensorForm("i32", (2,))]
            tensors = [code.op(f"arith.constant dense<[0, 1]> : {operands[0]}", str(operands[0]))]
        shapes = [_shape_of(tensor, form) for tensor, form in zip(tensors, operands)]
        for form in results:
            given = [code.fresh("i64") if size is None else size for size in form.sizes]
            arguments += [size for size in given if isinstance(size, Value)]
            shapes.append([_as_index(code, size) for size in given])
        arguments += (of_the_formula := [code.fresh("i64") for _ in range(count)])
        formula_sizes = [[_as_index(code, size) for size in of_the_formula]] if kernel.has_formula else []
        plan = kernel.plan(code, shapes + formula_sizes)
        integers = _flattened(plan)
        if kernel.uses_scratch:
            shapes.insert(len(operands), [plan.scratch])
        written = [TensorForm("f32", (None,))] * kernel.uses_scratch + list(results)
        forms = [*operands, *written]
        symbol = self._executable(kernel, tuple(form.element for form in forms), len(operands), plan)
        types = [form.with_sizes(shape) for form, shape in zip(forms, shapes)]
        signature = f"({joined(types[: len(operands)] + [INDEX] * len(integers))})"
        outputs = [code.fresh(str(form)) for form in written]
        call = f"flow.dispatch @{symbol}::@{symbol}[{plan.tasks}]({joined([*tensors, *integers])})"
        code.line(f"{joined(outputs)} = {call} : {signature} -> ({joined(types[len(operands) :])})")
        code.line(f"util.return {joined(outputs[kernel.uses_scratch :])} : {joined(results)}")
        return (
            f"util.func private @{name}({_declared(arguments)}) -> ({joined(results)}) {{\n{code.text()}\n}}"
        )

    def _executable(self, kernel: Kernel, elements: tuple[str, ...], operands: int, plan: Plan) -> str:
        key = kernel, (*elements, str(len(_flattened(plan))))
        if key not in self._kernels:
            self._kernels[key] = name = f"fixup_{kernel.name}_{len(self._kernels)}"
            self._texts.append(_executable_text(name, kernel, elements, operands, plan))
        return self._kernels[key]


def _executable_text(name: str, kernel: Kernel, elements: Sequence[str], operands: int, plan: Plan) -> str:
    code = Code(kernel.machine.may_round)
    bindings = [code.fresh("!stream.binding") for _ in elements]
    own_plan = Plan(**{key: _fresh_like(code, value) for key, value in vars(plan).items()})
    buffers: list[Buffer] = []
    # Nothing checks a length, and each would take two of the 64 words that a kernel may be given.
    length = code.constant(2**40)
    # LLVM cannot tell that it is 0, and so takes no buffer for aligned. An argument need not be.
    hidden = code.op(f'llvm.inline_asm "", "=r,0" {code.constant(0, "i32")} : (i32) -> i32', "i32")
    start = hidden.convert("index_castui", INDEX)
    for index, binding in enumerate(bindings):
        element = kernel.element_of(index, elements[index])
        type = f"memref<?x{element}>"
        offset = start if index < operands else code.constant(0)
        span = f"stream.binding.subspan {binding}[{offset}] : !stream.binding -> {type}{{{length}}}"
        buffers.append(Buffer(code.op(span, type), element))
    kernel.run(code, code.op("stream.dispatch.workgroup.id[0] : index", INDEX), own_plan, buffers)
    arguments = _declared([*bindings[:operands], *_flattened(own_plan), *bindings[operands:]])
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
