"""A function as plain Python objects.

MLIR's Python handles are not memory-safe, so passes edit this copy and write it back once. A pass
that refuses therefore leaves the module as it was.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from torch_mlir_fixup.facts.values import UNKNOWN, Fact, Tensor
from torch_mlir_fixup.ir.types import UNTYPED, Type


class Value:
    """`type` is what is written in the IR; `fact` is what the last analysis proved."""

    __slots__ = ("attributes", "fact", "location", "name", "producer", "type")

    def __init__(self, type: Type = UNTYPED, name: str = "", fact: Fact = UNKNOWN) -> None:
        self.type, self.name, self.fact = type, name, fact
        self.producer: Node | None = None
        # What MLIR holds for an argument that was read from it.
        self.location: Any = None
        self.attributes: Any = None

    @property
    def tensor(self) -> Tensor:
        return self.fact if isinstance(self.fact, Tensor) else Tensor(None, None)


class Node:
    """`op` is `onnx.Add` for an ONNX operator and the MLIR op name otherwise.

    An omitted ONNX operand is None. Attributes are Python values where the passes read them.
    """

    __slots__ = (
        "after_control_flow",
        "attrs",
        "blocks",
        "domain",
        "location",
        "made_by",
        "name",
        "op",
        "operands",
        "proto",
        "results",
        "within",
        "written",
    )

    def __init__(
        self,
        op: str,
        operands: Iterable[Value | None] = (),
        results: Iterable[Value] = (),
        attrs: dict[str, Any] | None = None,
        blocks: Iterable[Block] = (),
        like: Node | None = None,
    ) -> None:
        self.op, self.operands, self.results = op, list(operands), list(results)
        self.attrs, self.blocks = attrs or {}, list(blocks)
        self.name: str = like.name if like else ""
        self.location: Any = like.location if like else None
        # The branches and bodies that held the node in the original model, outermost first.
        self.within: tuple[str, ...] = like.within if like else ()
        # Exporters write one branch's types on all that follows an If, also once it is pruned.
        self.after_control_flow: bool = like.after_control_flow if like else False
        # The decompositions that the node came out of, outermost first.
        self.made_by: tuple[object, ...] = like.made_by if like else ()
        # The attributes as MLIR had them, each beside the Python value that was read from it.
        self.written: dict[str, tuple[Any, Any]] | None = None
        self.domain = ""
        self.proto: Any = None
        for result in self.results:
            result.producer = self

    def inherit(self, like: Node) -> None:
        """Become a part of what replaces `like`."""
        self.name, self.location, self.within = like.name, like.location, like.within
        self.after_control_flow, self.made_by, self.proto = like.after_control_flow, like.made_by, None

    @property
    def is_onnx(self) -> bool:
        return self.op.startswith("onnx.")

    @property
    def kind(self) -> str:
        """The op that rules and passes match on: an operator of another domain is no standard one."""
        return f"{self.domain}.{self.op[5:]}" if self.domain else self.op

    @property
    def label(self) -> str:
        name = self.name or next((result.name for result in self.results if result.name), "")
        op = self.kind.removeprefix("onnx.").removeprefix("torch.")
        return f"{op} '{name}'" if name else op

    def operand(self, index: int) -> Value:
        value = self.operands[index]
        assert value is not None
        return value

    def optional_operand(self, index: int) -> Value | None:
        return self.operands[index] if index < len(self.operands) else None

    def add_result(self, value: Value) -> Value:
        value.producer = self
        self.results.append(value)
        return value

    def reads(self) -> Iterator[Value]:
        """Every value that the node or anything inside it uses."""
        yield from filter(None, self.operands)
        for block in self.blocks:
            for node in block.nodes:
                yield from node.reads()
            yield from block.outputs


@dataclass(eq=False, slots=True)
class Block:
    """`outputs` are the operands of the terminator."""

    args: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    terminator: str = "torch.operator_terminator"
    terminator_location: Any = None

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for block in node.blocks:
                yield from block.walk()


@dataclass(eq=False)
class Function:
    """`declared` are the result types of the signature. `opset` is 0 in TorchScript form."""

    name: str
    body: Block
    declared: list[Type]
    output_names: list[str]
    opset: int = 0
    public: bool = True
    # The stock importer writes rank 0 for an unknown rank; ours does not.
    rank_zero_is_true: bool = False
    # Set once the analysis has written every type, which turns them from hints into promises.
    types_are_true: bool = False
    # See `applied.py`.
    applied: tuple[str, ...] = ()
    # The inputs that an assumption took out of the signature, each with its array, or None if absent.
    frozen: dict[str, Any] = field(default_factory=dict)
    # The inputs and their axes whose size cannot be 0, each with the node that would fail.
    never_empty: dict[tuple[str, int], str] = field(default_factory=dict)
    # The sequences and optionals of the signature that have become tensors, each with the names of those.
    unpacked_inputs: dict[str, list[str]] = field(default_factory=dict)
    unpacked_outputs: dict[str, list[str]] = field(default_factory=dict)
    # The `func.func` that holds the rest of the signature.
    shell: Any = None
    # Unless a pass sets this, the shell stays as it is.
    is_edited: bool = True
    # Whether it was read with an If that `decide-branches` has marked for pruning, and is unchanged since.
    has_decided_ifs: bool = False
    # Whether the If patterns run on it when it is written.
    converts_ifs: bool = False

    def contains(self, *ops: str) -> bool:
        blocks = [self.body]
        while blocks:
            for node in blocks.pop().nodes:
                if node.op in ops:
                    return True
                if node.blocks:
                    blocks += node.blocks
        return False


@dataclass(eq=False)
class Program:
    module: Any
    functions: list[Function]
    removed: list[Function] = field(default_factory=list)
    # The `ModelProto` that was imported, for the metadata that MLIR has no place for.
    source: Any = None
    notes: list[str] = field(default_factory=list)
    # The symbols that something other than a call in one of `functions` refers to.
    referenced_elsewhere: set[str] = field(default_factory=set)
