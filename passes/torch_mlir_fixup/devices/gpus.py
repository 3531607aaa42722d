"""A GPU is the numbers that it lacks, and the defects that IREE has there. It gets no kernel of ours."""

from __future__ import annotations

from dataclasses import dataclass

# Every GPU has integers and floats of 32 bits.
OPTIONAL_NUMBERS = frozenset({"i8", "i16", "i64", "f16", "f64"})


# A list of commands that is run again, and holds no kernel, copies between the buffers of its first run.
STALE_COPIES = "stale copies"
# A kernel cannot take an empty buffer, and sees only the whole words of the others.
SHORT_BINDINGS = "short bindings"
# A kernel with numbers that the device lacks is wrong, or does not compile.
MISSING_NUMBERS = "missing numbers"
# The threads of a kernel share memory, and do not wait for each other.
MISSING_BARRIERS = "missing barriers"
# The remainder of the lowest integer has the wrong sign.
WRONG_REMAINDER = "wrong remainder"
# A kernel rounds the offset of a tensor down to a whole element.
ALIGNED_TENSORS = "aligned tensors"
# Two threads that wake a queue, for ops that had to wait, can lose the device.
RACING_WAKEUPS = "racing wakeups"

_DEFECTS = {
    "vulkan": frozenset(
        {
            STALE_COPIES,
            SHORT_BINDINGS,
            MISSING_NUMBERS,
            MISSING_BARRIERS,
            WRONG_REMAINDER,
            ALIGNED_TENSORS,
            RACING_WAKEUPS,
        }
    )
}


@dataclass(frozen=True)
class Gpu:
    # IREE's name for the kind of device, and for its driver.
    driver: str
    architecture: str = ""
    # The numbers that it cannot compute with, and those that it cannot read from a buffer.
    lacks: frozenset[str] = frozenset()
    cannot_store: frozenset[str] = frozenset()
    # How many threads can exchange values. 0 if that is not fixed.
    subgroup_size: int = 0
    # Whether IREE reduces by such exchanges. It crashes if that kernel also selects by a scalar condition.
    has_shuffles: bool = False

    @property
    def defects(self) -> frozenset[str]:
        return _DEFECTS.get(self.driver, frozenset())

    @property
    def most_constants(self) -> int:
        """That a kernel takes. Vulkan promises 128 bytes of them."""
        return 32 if self.driver == "vulkan" else 64

    def __str__(self) -> str:
        return f"{self.driver} ({self.architecture})" if self.architecture else self.driver
