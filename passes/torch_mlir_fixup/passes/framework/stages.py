"""The stage table: every pass, in order. The flags, the options and `--help` follow from it.

This file imports no pass, so that `--help` stays instant.
"""

from __future__ import annotations

from typing import NamedTuple

ASSUMPTIONS = ("input_shapes", "dims", "input_values")
BORDER = ("sequence_lengths", "optionals")
USER_PATTERNS, BATCH_LOOPS, FUSE = "user-patterns", "batch-loops", "fuse"
_STRICT = ("strict",)


class Stage(NamedTuple):
    """One pass. It is the function `run(unit) -> bool` of `passes/PACKAGE/NAME.py`."""

    package: str
    name: str
    help: str
    options: tuple[str, ...] = ()
    # Its edits leave the facts of the last analysis true, so they need no new one.
    keeps_facts: bool = False
    # The stages that run first when this one is asked for by its flag.
    needs: tuple[str, ...] = ()
    has_flag: bool = True

    @property
    def module(self) -> str:
        return f"torch_mlir_fixup.passes.{self.package}.{self.name.replace('-', '_')}"

    @property
    def can_be_skipped(self) -> bool:
        return self.package.startswith("workarounds") or self.name in (USER_PATTERNS, BATCH_LOOPS, FUSE)

    @property
    def pass_name(self) -> str:
        """Its name on a command line, and in dumps."""
        return f"fixup-{self.name}"


_TABLE = [
    Stage("repair", "upgrade-opset", "Raise the function to opset 17", has_flag=False),
    Stage("repair", "inline-calls", "Inline calls within the module"),
    Stage("repair", "unpack-inputs", "Take sequences and optionals as tensors", BORDER),
    Stage("repair", "assume", "Fix sizes or values of inputs", ASSUMPTIONS),
    Stage("repair", USER_PATTERNS, "Run the patterns of the --load files"),
    Stage("repair", "expand-sequence-map", "Write a SequenceMap as a Loop"),
    Stage("repair", "prune-branches", "Replace an If by the one branch that can succeed", _STRICT, True),
    Stage("repair", "evaluate-loops", "Fold or unroll loops of a known trip count", _STRICT),
    Stage("repair", "peel-loops", "Peel the first iteration of a loop that changes a rank, or never repeats"),
    Stage("repair", "legalize-ops", "Rewrite forms that only onnxruntime takes", (), True, has_flag=False),
    Stage("repair", "fold-constants", "Fold small constants and no-ops", (), True, ("legalize-ops",)),
    Stage("repair", "expand-squeeze", "Write a Squeeze without axes as Ifs on its dimensions"),
    Stage(
        "repair",
        "sink-consumers",
        "Move an If's consumers into branches that differ in rank",
        ("sink_budget",),
    ),
    Stage("repair", "unpack-outputs", "Return sequences and optionals as tensors"),
    Stage("repair", "lower-sequences", "Turn sequences and optionals into tensors", _STRICT),
    Stage("repair", "fill-uninitialized", "Give TorchScript's placeholders a typed value"),
    Stage("repair", "rebuild-lists", "Turn a write to a list in straight code into a new list"),
    Stage("repair", "value-semantics", "Thread mutable tensors and lists through If and Loop"),
    Stage("repair", "copy-at-borders", "Pass a mutable tensor through If and Loop as a copy"),
    Stage("repair", "keep-declared-sizes", "Trust declared shapes for TOSA and StableHLO", has_flag=False),
    Stage("repair", "require-elements", "Find input dimensions that must not be 0", has_flag=False),
    Stage("convert", BATCH_LOOPS, "Run the iterations of an embedding bag at once", has_flag=False),
    Stage("workarounds.torch_mlir", "widen-halves", "Compute float16 and bfloat16 in float32"),
    Stage("repair", "decompose", "Replace ops that upstream lacks or gets wrong", (*_STRICT, "only")),
    Stage("workarounds.torch_mlir", "keyed-noise", "Compute seeded or nested random ops from one draw"),
    Stage("workarounds.torch_mlir", "widen-narrow-types", "Hold float8 and int4 in ordinary types"),
    Stage("repair", "infer-types", "Infer the shape and type of every value", (), True),
    Stage(
        "repair", "review-kept", "Report the control flow that stays, or refuse it", needs=("infer-types",)
    ),
    Stage("convert", "decide-branches", "Mark the branch to keep, for the Python patterns", _STRICT),
    Stage("convert", "convert-scan", "onnx.Scan to onnx.Loop", _STRICT),
    Stage("convert", "safe-loops", "Rewrite a torch.prim.Loop that would be miscompiled"),
    Stage("convert", "convert-loop", "onnx.Loop to torch.prim.Loop", _STRICT),
    Stage("convert", "mark-applied", "Note what must not run again on converted loops", (), True, (), False),
    Stage("workarounds.torch_mlir", "integer-remainder", "Give % of two integers the divisor's sign"),
    Stage("workarounds.torch_mlir", "list-writes", "Refuse an ignored write to a list", has_flag=False),
    Stage("convert", FUSE, "Fuse elementwise ops into kernels", (), True, has_flag=False),
    Stage("workarounds.iree", "round-products", "Keep a product from fusing with a later sum", (), True),
    Stage("workarounds.iree", "repeated-conditions", "Keep each branch's own dynamic sizes", (), True),
    Stage("workarounds.iree", "computed-fills", "Avoid IREE's misaligned fills", (), True, has_flag=False),
    Stage("workarounds.iree", "picked-sizes", "Keep an If of two shapes from becoming a select", (), True),
    Stage("convert", "gather-checks", "Batch the checks of tensor data", (), True, has_flag=False),
    Stage("workarounds.torch_mlir", "version-broadcasts", "Add a fast path for equal shapes", _STRICT, True),
    Stage("workarounds.iree", "split-launches", "Let IREE reuse the memory of a layer", _STRICT, True),
    Stage("workarounds.torch_mlir", "host-sizes", "Compute shapes as torch.int values", _STRICT, True),
    Stage("convert", "check-inputs", "Check that required inputs are not empty", (), True, has_flag=False),
    Stage("workarounds.iree", "fewer-waits", "Let the host read several conditions at once", (), True),
    Stage("workarounds.iree", "fence-joins", "Avoid IREE's defects after If and Loop", _STRICT, True),
    Stage("workarounds.iree", "remove-fences", "Undo fence-joins for another target", has_flag=False),
    Stage("workarounds.iree", "name-iree-flags", "Name the flags that iree-compile needs", has_flag=False),
    Stage("workarounds.torch_mlir", "name-unsupported", "List what will not lower", has_flag=False),
    Stage("convert", "report-signature", "List the inputs and outputs", has_flag=False),
    Stage("convert", "convert-if", "onnx.If to torch.prim.If", _STRICT, True),
    Stage("convert", "if-patterns", "Decide each If, then prune or convert it by the patterns", _STRICT),
    Stage("targets", "flatten", "Unroll short loops, and turn cheap Ifs into selects"),
    Stage("targets", "remainder-sign", "Give a tensor's remainder the divisor's sign in StableHLO"),
]
STAGES = {stage.name: stage for stage in _TABLE}


class Phase(NamedTuple):
    """Stages in order. One that repeats starts over whenever a stage has outdated the analysis."""

    stages: str
    repeats: bool = False
    # If any ops are named, the phase is only for functions that hold one of them.
    only_with: tuple[str, ...] = ()
    # Whether its `decompose` adds the checks that make the model fail where onnxruntime does.
    has_guards: bool = False


class Flag(NamedTuple):
    """What one command-line flag, or one name given to `add_fixup_pass`, runs."""

    help: str
    phases: tuple[Phase, ...]
    options: tuple[str, ...]
    # Whether the tools show its stages as passes. Otherwise they are parts of one pass.
    is_pipeline: bool = False


_PREPARE = Phase("upgrade-opset inline-calls unpack-inputs assume user-patterns")
_ROUND = """expand-sequence-map prune-branches evaluate-loops peel-loops legalize-ops fold-constants
    expand-squeeze sink-consumers lower-sequences fill-uninitialized rebuild-lists value-semantics
    copy-at-borders"""
_FINISH = Phase("infer-types review-kept")
# The analysis learns more from converted loops, so this phase also does what a second run would.
_CONVERT_LOOPS = Phase(
    "convert-scan safe-loops convert-loop mark-applied prune-branches fold-constants decompose infer-types",
    repeats=True,
    only_with=("onnx.Loop", "onnx.Scan", "torch.prim.Loop"),
)
_TORCHSCRIPT = Phase("integer-remainder list-writes")
_LAST = Phase(
    """fuse round-products repeated-conditions computed-fills picked-sizes gather-checks version-broadcasts
    split-launches host-sizes check-inputs fewer-waits fence-joins name-iree-flags name-unsupported
    report-signature convert-if"""
)
_ALL_OPTIONS = ("strict", *ASSUMPTIONS, *BORDER, "sink_budget")

PIPELINE, REPAIR = "onnx-fixup-pipeline", "onnx-fixup-repair"
FLAGS = {
    PIPELINE: Flag(
        "Repair control flow, convert it, and work around upstream's defects",
        (
            Phase(f"{_PREPARE.stages} remove-fences"),
            Phase(f"{_ROUND} unpack-outputs keep-declared-sizes", repeats=True),
            Phase("require-elements batch-loops"),
            Phase(
                f"""{_ROUND} unpack-outputs keep-declared-sizes widen-halves decompose keyed-noise
                widen-narrow-types""",
                True,
                has_guards=True,
            ),
            _FINISH,
            _CONVERT_LOOPS,
            _TORCHSCRIPT,
            _LAST,
        ),
        _ALL_OPTIONS,
        is_pipeline=True,
    ),
    REPAIR: Flag(
        "Repair control flow, and keep the ONNX operators",
        (_PREPARE, Phase(_ROUND, repeats=True), _FINISH),
        _ALL_OPTIONS,
        is_pipeline=True,
    ),
}


def _alone(*stages: str) -> tuple[Phase, ...]:
    """The phases of a single pass."""
    return (Phase(" ".join(dict.fromkeys(["upgrade-opset", USER_PATTERNS, *stages]))),)


def flag_of(stage: Stage) -> Flag:
    return Flag(stage.help, _alone(*stage.needs, stage.name), stage.options)


FLAGS.update((stage.pass_name, flag_of(stage)) for stage in _TABLE if stage.has_flag)
