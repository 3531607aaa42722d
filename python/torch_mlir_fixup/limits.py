"""Every budget in one place. docs/limits.md explains them."""

MAX_NESTING = 64
# Set by protobuf, which parses 100 levels of messages, three to a subgraph.
MAX_PROTOBUF_NESTING = 30
MAX_RANK = 64
MAX_FOLDED_ELEMENTS = 256
MAX_SYMBOLIC_ELEMENTS = 16
MAX_LISTED_ITEMS = 256

MAX_EVALUATED_TRIPS = 1000
MAX_UNROLLED_OPS = 20_000

# Looking ahead and evaluating loops share a number of steps that is linear in the function's size.
SPECULATION_STEPS = 200_000
SPECULATION_STEPS_PER_OP = 20

MAX_FLATTENED_TRIPS = 16
MAX_SELECTED_OPS = 16

SINK_BUDGET = 10_000
MAX_REPAIR_ROUNDS = 64

NATIVE_SECONDS = 300
NATIVE_SECONDS_PER_MEGABYTE = 30
MAX_INLINED_OPS = 1_000_000
CHECK_SECONDS_PER_RUN = 60
