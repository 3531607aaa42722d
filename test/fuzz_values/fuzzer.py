"""Makes specimens, packs them into modules, and sorts what comes back."""

import random
from collections import Counter, defaultdict

from fuzz_ops.runtime import Runtime
from fuzz_values.chains import specimen_of_a_chain
from fuzz_values.known import known_difference
from fuzz_values.modules import REFUSED, outcomes
from fuzz_values.single_ops import element_types, specimen_of
from fuzz_values.size_expressions import specimen_of_sizes

_SPECIMENS_PER_MODULE = 16


class Fuzzer:
    """`faults` break the promise. `stops` are specimens that do not compile, which the user is told."""

    def __init__(self, seed, on_finding=lambda finding: None, **options):
        self._seed, self._on_finding, self._options = seed, on_finding, options
        self._runtime, self._waiting = Runtime(), defaultdict(list)
        self.tally, self.faults, self.stops = Counter(), [], []
        self.reached = set()

    def close(self):
        self._runtime.close()

    def add_op(self, op, dtypes=None):
        for dtype in element_types(op):
            if dtypes is None or dtype.name in dtypes:
                rng = random.Random(f"{self._seed} {op} {dtype}")
                if specimen := specimen_of(op, dtype, self._runtime, rng):
                    self.reached.add((op, dtype.name))
                    self._add(specimen)

    def add_size_expressions(self, count):
        for index in range(count):
            self._add(specimen_of_sizes(self._runtime, random.Random(f"{self._seed} sizes {index}")))

    def add_chains(self, count):
        for index in range(count):
            self._add(specimen_of_a_chain(self._runtime, random.Random(f"{self._seed} chain {index}")))

    def finish(self):
        for opset in list(self._waiting):
            self._run(self._waiting.pop(opset))

    def _add(self, specimen):
        self.tally["specimens"] += 1
        self._waiting[specimen.opset].append(specimen)
        if len(self._waiting[specimen.opset]) == _SPECIMENS_PER_MODULE:
            self._run(self._waiting.pop(specimen.opset))

    def _run(self, specimens):
        told = set()
        for specimen, run, difference in outcomes(specimens, self._options):
            self.tally["runs that must fail" if isinstance(run.wanted, str) else "runs with a result"] += 1
            if difference is None:
                continue
            if known := known_difference(run, difference):
                self.tally[f"known: {known}"] += 1
            elif (kind := (id(specimen), difference.split()[0])) not in told:
                told.add(kind)
                finding = f"{specimen.describe(run)}\n    {difference}"
                (self.stops if difference.startswith(REFUSED) else self.faults).append(finding)
                self._on_finding(finding)
