"""The instruments that a user's flags ask for."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags, Option
from torch_mlir_fixup.passes.framework.instrumentation.instrument import Instrument
from torch_mlir_fixup.passes.framework.instrumentation.printing import IRPrinter
from torch_mlir_fixup.passes.framework.instrumentation.statistics import Statistics
from torch_mlir_fixup.passes.framework.instrumentation.timing import Timing
from torch_mlir_fixup.passes.framework.options import nearest_names


class Instruments:
    def __init__(self, flags: MlirFlags, native_passes: Collection[str] = ()) -> None:
        self.printer = IRPrinter(flags, native_passes)
        self.statistics, self.timing = Statistics(flags), Timing(flags)
        # Timing comes last, so that a stage's time holds none of the others' work.
        self.active: list[Instrument] = [
            instrument for instrument in (self.printer, self.statistics, self.timing) if instrument.is_on
        ]

    @staticmethod
    def of_words(words: Iterable[str]) -> Instruments:
        """For `mlir_flags`, where no native tool takes the flags that we do not know."""
        options: list[Option] = []
        for word in words:
            name, equals, value = word.partition("=")
            if options and options[-1][1] is None and not word.startswith("-"):
                options[-1] = options[-1][0], word
            else:
                options.append((name.lstrip("-"), value if equals else None))
        instruments = Instruments(flags := MlirFlags(options))
        for name, _ in options:
            if name not in flags.known:
                nearest = nearest_names(name, sorted(flags.known))
                raise FixupError(f"mlir_flags takes no flag '{name}'; the nearest names are {nearest}")
        return instruments

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Prints the reports at the end, also after a failure."""
        try:
            yield
        finally:
            for instrument in (self.statistics, self.timing):
                if instrument.is_on:
                    print(instrument.report(), end="", file=sys.stderr, flush=True)
