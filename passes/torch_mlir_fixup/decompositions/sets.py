"""The sets of decompositions that a target picks from.

For one op, a target's sets are tried in its order, the files of a set as listed here, and the functions of a
file from the top. The first that does not decline wins, and what it makes is offered to all of them again.
"""

from __future__ import annotations

from dataclasses import dataclass

from torch_mlir_fixup.decompositions.foreign import microsoft, ml


@dataclass(frozen=True)
class DecompositionSet:
    """`files` lie in `folder`. `scope` says in the manual which output gets them."""

    folder: str
    files: tuple[str, ...]
    scope: str = ""
    # It waits until no other set finds work.
    comes_last: bool = False

    @property
    def modules(self) -> list[str]:
        return [f"torch_mlir_fixup.{self.folder}.{file}" for file in self.files]


def _set(folder: str, files: str, scope: str = "") -> DecompositionSet:
    return DecompositionSet(f"decompositions.{folder}", tuple(files.split()), scope)


def _anchors(files: str, comes_last: bool = False) -> DecompositionSet:
    return DecompositionSet("fusion.anchors", tuple(files.split()), "only in a `.vmfb` for a CPU", comes_last)


_FOR_IREE = "not for TOSA and StableHLO"

GUARDS = _set("guards", "padding sizes operands arguments data")

WEIGHT_LAYOUT = _anchors("weights")

SPEED = _anchors(
    """spellings layouts quantized packed grouped_attention attention products convolutions pools recurrent
    ranking norms boxes spectra scatters repeats forests"""
)

LAST_FOR_SPEED = _anchors("transposes", comes_last=True)

# These must see the model's own operands.
IREE_FIRST = _set(
    "iree_defects", "static_zeros byte_products constant_scatter one_tap_pool integers", _FOR_IREE
)

STANDARD = _set(
    "standard",
    """activations attention constant_choice convolutions determinant dynamic_broadcast dynamic_squeeze
    features fourier function_bodies hyperbolic indicators mel_filters narrow_casts
    integers normalization padding pools products quantization randomness ranges rearranging recurrent
    reductions regions resize run_time_axes sampling scatters selection non_max_suppression vector_lengths""",
)

MICROSOFT = _set("foreign.microsoft", microsoft.FILES)

MACHINE_LEARNING = _set("foreign.ml", ml.FILES)

IREE_LAST = _set(
    "iree_defects",
    """trigonometry float64 powers remainders long_sums subnormals returned_constants
    negated_slice concatenation buffers reflect_pad running_sums top_k strided_conv views small_sizes""",
    _FOR_IREE,
)

# No target has it. TOSA and StableHLO ask for it by name, once the model is in torch ops.
AFTER_LOWERING = _set("standard", "nearest_upsample", "only for TOSA and StableHLO")

ALL = (
    GUARDS,
    WEIGHT_LAYOUT,
    SPEED,
    IREE_FIRST,
    STANDARD,
    MICROSOFT,
    MACHINE_LEARNING,
    IREE_LAST,
    LAST_FOR_SPEED,
    AFTER_LOWERING,
)

FOR_SPEED = (WEIGHT_LAYOUT, SPEED, LAST_FOR_SPEED)

# These only avoid a weakness of torch-mlir or IREE, which never see an op that becomes part of a formula.
_NEEDLESS = """cast-of-an-input concat-of-static-length cumulative cumulative-rows
    dynamic-broadcast expanded-operand gather-from-view gather-nd general-pad generated-operand integer-cast
    long-sums negated-slice reduction reflect-pad subnormal-exp unsigned vector-division"""
NEEDLESS_IN_A_FORMULA = frozenset(_NEEDLESS.split())
