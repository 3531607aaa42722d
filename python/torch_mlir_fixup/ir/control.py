"""One view of If and of Loop for the ONNX and the TorchScript form."""

from __future__ import annotations

import copy

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.graph import Block, Node, Value
from torch_mlir_fixup.ir.types import TensorType

IFS = ("onnx.If", "torch.prim.If")
LOOPS = ("onnx.Loop", "onnx.Scan", "torch.prim.Loop")
CONTROL_FLOW = IFS + LOOPS
ASSERT = "torch.runtime.assert"
# On an assertion that sizes which come from the data are in range. They are clamped as well.
CLAMPS_SIZES = "fixup.clamps_sizes"
# On an assertion that later ops do not rely on.
CAN_WAIT = "fixup.can_wait"
UNINITIALIZED = "torch.prim.Uninitialized"


def branch(node: Node, taken: bool) -> Block:
    # The stock importer sorts regions by attribute name, so `onnx.If` has its else branch first.
    return node.blocks[taken if node.is_onnx else not taken]


def branch_name(taken: bool) -> str:
    return "then" if taken else "else"


def literal_of(value: Value | None) -> object:
    """The Python value of a `torch.constant`, and None for anything else."""
    node = value and value.producer
    return node.attrs.get("value") if node and node.op.startswith("torch.constant.") else None


class LoopView:
    """Where a loop keeps its carried values, scan inputs and scan outputs."""

    def __init__(self, node: Node) -> None:
        self.node, self.body = node, node.blocks[0]
        self.is_scan = node.op == "onnx.Scan"
        # How many operands, block arguments and yields come before the carried ones.
        self._skip = {"onnx.Loop": (2, 2, 1), "onnx.Scan": (0, 0, 0), "torch.prim.Loop": (2, 1, 1)}[node.op]
        scanned = node.attrs.get("num_scan_inputs", 0)
        self.count = max(len(node.operands) - self._skip[0] - scanned, 0)

    @property
    def limit(self) -> Value | None:
        return None if self.is_scan else self.node.optional_operand(0)

    @property
    def condition(self) -> Value | None:
        return None if self.is_scan else self.node.optional_operand(1)

    @property
    def trip_arg(self) -> Value | None:
        return None if self.is_scan else self.body.args[0]

    @property
    def condition_arg(self) -> Value | None:
        return self.body.args[1] if self.node.op == "onnx.Loop" else None

    @property
    def next_condition(self) -> Value | None:
        return None if self.is_scan else self.body.outputs[0]

    @property
    def initial(self) -> list[Value]:
        return [self.node.operand(self._skip[0] + index) for index in range(self.count)]

    @property
    def carried_args(self) -> list[Value]:
        return self.body.args[self._skip[1] :][: self.count]

    @property
    def carried_yields(self) -> list[Value]:
        return self.body.outputs[self._skip[2] :][: self.count]

    @property
    def carried_results(self) -> list[Value]:
        return self.node.results[: self.count]

    @property
    def scan_inputs(self) -> list[Value]:
        return [value for value in self.node.operands[self._skip[0] + self.count :] if value]

    @property
    def scan_args(self) -> list[Value]:
        return self.body.args[self._skip[1] + self.count :]

    @property
    def scan_yields(self) -> list[Value]:
        return self.body.outputs[self._skip[2] + self.count :]

    @property
    def scan_results(self) -> list[Value]:
        return self.node.results[self.count :]

    def scan_option(self, name: str, index: int) -> int:
        """One entry of an attribute such as `scan_input_axes`."""
        return int(self.node.attrs[name][index]) if self.node.attrs.get(name) else 0

    def set_carried(
        self, initial: list[Value], args: list[Value], yields: list[Value], results: list[Value]
    ) -> None:
        operands_at, args_at, yields_at = self._skip
        self.node.operands += [None] * (operands_at - len(self.node.operands))
        self.node.operands[operands_at : operands_at + self.count] = initial
        self.body.args[args_at : args_at + self.count] = args
        self.body.outputs[yields_at : yields_at + self.count] = yields
        self.node.results[: self.count] = results
        self.count = len(results)
        for result in results:
            result.producer = self.node

    def add_carried(self, initial: Value, arg: Value, yielded: Value, result: Value) -> None:
        groups = self.initial, self.carried_args, self.carried_yields, self.carried_results
        self.set_carried(*([*group, value] for group, value in zip(groups, (initial, arg, yielded, result))))

    def keep_scan_outputs(self, keep: list[bool]) -> None:
        def kept(items: list[Value]) -> list[Value]:
            return [item for item, wanted in zip(items, keep) if wanted]

        self.body.outputs[self._skip[2] + self.count :] = kept(self.scan_yields)
        self.node.results[self.count :] = kept(self.scan_results)
        for name in ("scan_output_axes", "scan_output_directions"):
            if self.node.attrs.get(name):
                options = tuple(item for item, wanted in zip(self.node.attrs.pop(name), keep) if wanted)
                self.node.attrs.update({name: options} if options else {})


def border_flows(node: Node) -> list[tuple[Value, ...]]:
    """For each value that passes through an If or around a loop, all the names it has on the way."""
    if node.op in IFS:
        return list(zip(node.results, *(block.outputs for block in node.blocks)))
    loop = LoopView(node)
    return list(zip(loop.initial, loop.carried_args, loop.carried_yields, loop.carried_results))


def check_structure(node: Node, opset: int) -> None:
    """Raise if an ONNX If, Loop or Scan has the wrong number of regions, operands or results."""
    if node.kind not in CONTROL_FLOW or not node.is_onnx:
        return
    if node.op == "onnx.Scan" and opset < 9:
        # Opset 8 has the lengths as its first operand.
        node = copy.copy(node)
        node.operands = node.operands[1:]
    problem = _if_problem(node) if node.op in IFS else _loop_problem(node)
    if problem:
        raise FixupError(f"{node.label} is malformed: {problem}")


def _if_problem(node: Node) -> str | None:
    if len(node.blocks) != 2 or len(node.operands) != 1 or not node.operands[0]:
        return "it needs one condition, a then branch and an else branch"
    counts = [len(branch(node, taken).outputs) for taken in (True, False)]
    if counts != [len(node.results)] * 2:
        return (
            f"it has {len(node.results)} results, but its branches yield {counts[0]} and {counts[1]} values"
        )
    return "its branches take inputs" if any(block.args for block in node.blocks) else None


def _loop_problem(node: Node) -> str | None:
    if len(node.blocks) != 1:
        return "it needs one body"
    loop = LoopView(node)
    controls = 0 if loop.is_scan else 2
    inputs, outputs = max(len(node.operands), controls), len(node.results) + controls // 2
    if (len(loop.body.args), len(loop.body.outputs)) != (inputs, outputs) or len(node.results) < loop.count:
        found = f"{len(loop.body.args)} inputs and {len(loop.body.outputs)} outputs"
        return f"its body has {found}, where its operands and results call for {inputs} and {outputs}"
    if None in node.operands[controls:]:
        return "a carried value has no initial value"
    if loop.is_scan and not 0 < node.attrs.get("num_scan_inputs", 0) <= len(node.operands):
        return "num_scan_inputs does not fit its operands"
    for side, count in (("input", len(loop.scan_inputs)), ("output", len(loop.scan_results))):
        for name in (f"scan_{side}_axes", f"scan_{side}_directions"):
            if len(node.attrs.get(name, ())) not in (0, count):
                return f"{name} needs {count} entries"
    return None


def first_dynamic_crossing(body: Block) -> Node | None:
    """The first If or loop that a tensor of dynamic size leaves."""
    for node in body.walk():
        if not node.blocks or node.kind not in CONTROL_FLOW:
            continue
        if any(isinstance(value.type, TensorType) and not value.type.is_static for value in node.results):
            return node
    return None
