"""Every budget in one place. docs/limits.md has those that users meet."""

MAX_NESTING = 64
# Set by protobuf, which parses 100 levels of messages, three to a subgraph.
MAX_PROTOBUF_NESTING = 30
MAX_RANK = 64
# An op with a larger result is not folded.
MAX_FOLDED_ELEMENTS = 256
# Shape inference does not follow the values of a larger tensor of integers.
MAX_SYMBOLIC_ELEMENTS = 16
# The tensors of a longer sequence share one type.
MAX_LISTED_ITEMS = 256

# Past these, a loop stays a loop.
MAX_EVALUATED_TRIPS = 1000
MAX_UNROLLED_OPS = 20_000
# A loop whose ranks still change after so many trips is refused.
MAX_PEELED_TRIPS = 3

# Looking ahead and evaluating loops share a number of steps that is linear in the function's size.
# Past it, no further proof is sought.
SPECULATION_STEPS = 200_000
SPECULATION_STEPS_PER_OP = 20

# For TOSA and StableHLO, a longer loop, or an If with more ops in both branches, stays control flow.
MAX_FLATTENED_TRIPS = 16
MAX_SELECTED_OPS = 16

SINK_BUDGET = 10_000
MAX_REPAIR_ROUNDS = 64
# IREE compiles an op on a dynamic tensor of more axes.
MAX_KERNEL_RANK = 7
MAX_DECOMPOSITION_DEPTH = 16

MAX_SIZES_TRIED_EMPTY = 8
# The compiles after IREE has rejected a kernel. Then the error names its node.
MAX_PLAINER_ATTEMPTS = 6
MAX_MESSAGE_LENGTH = 2000

NATIVE_SECONDS = 300
NATIVE_SECONDS_PER_MEGABYTE = 30
IREE_SECONDS = 1800
MAX_INLINED_OPS = 1_000_000
CHECK_SECONDS_PER_RUN = 60
LOADING_SECONDS = 600
# To find the node of a mismatch, and again for `--reduce`. Then the best part so far is given.
MAX_CHECKED_PARTS = 40
PYTORCH_EXPORT_SECONDS = 1800

CACHE_BYTES = 8 * 2**30
# What a result that follows from weights alone may add to them, in bytes, and still be computed only once.
MOST_GROWTH_OF_WEIGHTS = 2**26
POOLED_BYTES = 2**30
POOLED_BUFFERS = 64
# A session keeps more weights than this in an archive. IREE needs several times their size to embed them.
MOST_EMBEDDED_BYTES = 2**28
