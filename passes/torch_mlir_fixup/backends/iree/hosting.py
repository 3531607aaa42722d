"""What a module does for the session that hosts it. Without one, it runs all the same."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

from torch_mlir_fixup.backends.iree.calling import as_builtin, form_of
from torch_mlir_fixup.build.builder import Builder
from torch_mlir_fixup.facts.dtypes import TO_NUMPY
from torch_mlir_fixup.ir.control import LOOPS
from torch_mlir_fixup.ir.edits import rewrite
from torch_mlir_fixup.ir.effects import FOR_SEEDS, is_random
from torch_mlir_fixup.ir.graph import Function, Node, Program, Value
from torch_mlir_fixup.ir.launches import KIND
from torch_mlir_fixup.ir.types import OtherType, TensorType
from torch_mlir_fixup.runtime.description import FIRST_POLL, HOST_MODULE, POLL

_SAME_BUFFER = {
    *(f"onnx.{name}" for name in ("Reshape", "Squeeze", "Unsqueeze", "Flatten")),
    *(f"torch.{name}" for name in ("prims.collapse", "prims.split_dim", "aten.unflatten.int")),
    "torch.tensor_static_info_cast",
}
# IREE removes a private function that only stands in for an import.
_HOST = f"""
util.func private @{HOST_MODULE}.{POLL}(i32) -> i32 attributes {{vm.fallback = @fixup$unwatched}}
util.func public @fixup$unwatched(%loop: i32) -> i32 attributes {{iree.abi.stub}} {{
%never = arith.constant {2**31 - 1} : i32
util.return %never : i32
}}"""

# The two halves of the number of calls, each of which a float32 holds.
_CALLS = """
util.global private mutable @fixup.calls = 0 : i32
util.func private @fixup.count_call() -> tensor<2xf32> {
%one = arith.constant 1 : i32
%base = arith.constant 65536 : i32
%calls = util.global.load @fixup.calls : i32
%next = arith.addi %calls, %one : i32
util.global.store %next, @fixup.calls : i32
%high = arith.divui %calls, %base : i32
%low = arith.remui %calls, %base : i32
%halves = tensor.from_elements %high, %low : tensor<2xi32>
%floats = arith.sitofp %halves : tensor<2xi32> to tensor<2xf32>
util.return %floats : tensor<2xf32>
}"""


def serve_a_session(program: Program) -> str:
    """Edits the program, and returns the MLIR of what it then calls."""
    texts: list[str] = []
    with program.module.context:
        for function in program.functions:
            texts += _poll_in_loops(function, len(texts))
        if texts:
            texts.append(_HOST)
        for function in program.functions:
            if function.public:
                texts += _keep_arguments(function, len(texts))
        if sum(map(_count_calls, program.functions)):
            texts.append(_CALLS)
        if any(is_random(node) for function in program.functions for node in function.body.walk()):
            _declare_the_seed(program.module)
    return "\n".join(texts)


def _count_calls(function: Function) -> bool:
    """An op with a seed draws the same in the same call of every session, whatever the session's seed is."""

    def count(node: Node, nodes: list[Node]) -> list[Value] | None:
        if FOR_SEEDS not in node.attrs:
            return None
        build, [draw] = Builder(nodes, node, 0), node.results
        calls = Value(OtherType(str(form_of(draw.type))))
        build.add("util.call", [], [calls], callee=ir.FlatSymbolRefAttr.get("fixup.count_call"))
        function.is_edited = True
        return build.add("torch_c.from_builtin_tensor", [calls], [Value(draw.type, fact=draw.fact)]).results

    return rewrite(function.body, count)


def _declare_the_seed(module: Any) -> None:
    """torch-mlir would make this global private. For a public one, IREE exports a setter."""
    attributes = {
        "sym_name": ir.StringAttr.get("global_seed"),
        "sym_visibility": ir.StringAttr.get("public"),
        "is_mutable": ir.UnitAttr.get(),
        "type": ir.Attribute.parse("tensor<i64>"),
        "value": ir.Attribute.parse("dense<0> : tensor<i64>"),
    }
    point = ir.InsertionPoint.at_block_begin(module.body)
    ir.Operation.create("ml_program.global", attributes=attributes, loc=ir.Location.unknown(), ip=point)


def keeps_arguments(function: Function) -> bool:
    return all(map(_can_be_kept, function.body.args))


def unaligned_arguments(function: Function) -> list[int]:
    """Those that only our kernels read. IREE's own may load with instructions that need alignment."""
    owners = {argument: index for index, argument in enumerate(function.body.args)}
    others = list(function.body.outputs)
    for node in function.body.walk():
        others += [value for block in node.blocks for value in block.outputs]
        if node.kind in _SAME_BUFFER and node.operand(0) in owners:
            owners[node.results[0]] = owners[node.operand(0)]
            others += filter(None, node.operands[1:])
        elif node.kind not in (KIND, "onnx.Shape", "onnx.Size", "torch.aten.size.int"):
            others += filter(None, node.operands)
    return sorted(set(owners.values()) - {owners.get(value) for value in others})


def _can_be_kept(argument: Value) -> bool:
    type = argument.type
    if not isinstance(type, TensorType):
        return False
    return not type.mutable and type.shape is not None and type.dtype in TO_NUMPY


def _keep_arguments(function: Function, serial: int) -> list[str]:
    """IREE scatters into an argument that nothing reads later. So each is read once more, at no cost."""
    if not function.body.args or not keeps_arguments(function):
        return []
    name, build = f"fixup.keep_{serial}", Builder(function.body.nodes, None, 0)
    _call(build, name, [as_builtin(build, argument) for argument in function.body.args])
    function.is_edited = True
    forms = {f"%{index}": form_of(argument.type) for index, argument in enumerate(function.body.args)}
    declared = ", ".join(f"{value}: {form}" for value, form in forms.items())
    reads = "".join(f"util.optimization_barrier {value} : {form}\n" for value, form in forms.items())
    return [f"util.func private @{name}({declared}) {{\n{reads}util.return\n}}"]


def _poll_in_loops(function: Function, serial: int) -> list[str]:
    """Each loop counts its own trips, since those of two loops can differ in time by any factor."""
    loops = [node for node in function.body.walk() if node.op in LOOPS]
    for number, loop in enumerate(loops, serial):
        _call_first(loop.blocks[0].nodes, f"fixup.trip_{number}", loop)
        _call_first(function.body.nodes, f"fixup.begin_{number}", loop)
        function.is_edited = True
    return [_counter(number) for number, _ in enumerate(loops, serial)]


def _counter(number: int) -> str:
    left = f"@fixup.trips_left_{number}"
    return f"""util.global private mutable {left} = {FIRST_POLL} : i32
util.func private @fixup.begin_{number}() {{
%first = arith.constant {FIRST_POLL} : i32
util.global.store %first, {left} : i32
util.return
}}
util.func private @fixup.trip_{number}() attributes {{inlining_policy = #util.inline.never}} {{
%one = arith.constant 1 : i32
%left = util.global.load {left} : i32
%is_due = arith.cmpi sle, %left, %one : i32
%next = scf.if %is_due -> i32 {{
%loop = arith.constant {number} : i32
%granted = util.call @{HOST_MODULE}.{POLL}(%loop) : (i32) -> i32
scf.yield %granted : i32
}} else {{
%fewer = arith.subi %left, %one : i32
scf.yield %fewer : i32
}}
util.global.store %next, {left} : i32
util.return
}}"""


def _call_first(nodes: list[Node], name: str, like: Node) -> None:
    _call(build := Builder([], like, 0), name, [])
    nodes[:0] = build.nodes


def _call(build: Builder, name: str, arguments: list[Value]) -> None:
    build.add("util.call", arguments, [], callee=ir.FlatSymbolRefAttr.get(name))
