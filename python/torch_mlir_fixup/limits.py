"""Every budget in one place. docs/limits.md explains them."""

MAX_NESTING = 64
# Set by protobuf, which parses 100 levels of messages, three to a subgraph.
MAX_PROTOBUF_NESTING = 30
MAX_RANK = 64
MAX_FOLDED_ELEMENTS = 256
MAX_SYMBOLIC_ELEMENTS = 16
MAX_LISTED_ITEMS = 256

MAX_EVALUATED_TRIPS = 1000
MAX_PEELED_TRIPS = 3
MAX_UNROLLED_OPS = 20_000

# Looking ahead and evaluating loops share a number of steps that is linear in the function's size.
SPECULATION_STEPS = 200_000
SPECULATION_STEPS_PER_OP = 20

MAX_FLATTENED_TRIPS = 16
MAX_SELECTED_OPS = 16

SINK_BUDGET = 10_000
MAX_REPAIR_ROUNDS = 64
MAX_KERNEL_RANK = 7
MAX_DECOMPOSITION_DEPTH = 16

MAX_SIZES_TRIED_EMPTY = 8
MAX_PLAINER_ATTEMPTS = 6
MAX_MESSAGE_LENGTH = 2000

NATIVE_SECONDS = 300
NATIVE_SECONDS_PER_MEGABYTE = 30
IREE_SECONDS = 1800
MAX_INLINED_OPS = 1_000_000
CHECK_SECONDS_PER_RUN = 60
LOADING_SECONDS = 600
MAX_CHECKED_PARTS = 40
PYTORCH_EXPORT_SECONDS = 1800

CACHE_BYTES = 8 * 2**30
# What a result that follows from weights alone may add to them, in bytes, and still be computed only once.
MOST_GROWTH_OF_WEIGHTS = 2**26
POOLED_BYTES = 2**30
POOLED_BUFFERS = 64
# A session keeps more weights than this in an archive. IREE needs several times their size to embed them.
MOST_EMBEDDED_BYTES = 2**28
