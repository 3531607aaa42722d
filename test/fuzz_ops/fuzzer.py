"""Makes the cases of an op, and counts what they reach and what they find."""

import random
from collections import Counter
from functools import cache
from unittest import mock

import numpy as np

from fuzz_ops.case import UNRANKED, model_and_feed, random_forms
from fuzz_ops.known_gaps import is_known_gap
from fuzz_ops.mutations import mutated
from fuzz_ops.properties import check_facts, check_onnx_output
from fuzz_ops.runtime import Runtime
from fuzz_ops.seeds import from_schema, node_tests
from fuzz_ops.undefined import has_undefined_contents
from fuzz_ops.versions import at_opset, opsets_by_version
from support.verdicts import RIGHT, tally_compiled
from torch_mlir_fixup.build.opsets import TARGET_OPSET
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import is_constant
from torch_mlir_fixup.onnx_io import importer

# An op counts as reached once its facts have held on this many cases that onnxruntime runs.
ENOUGH_CASES = 5
_MODELS_PER_CASE = 2
_MAX_TRIES_PER_CASE = 12
# An op without a node test needs luck to get a case that runs.
_TRIES_FOR_A_FIRST_CASE = 600


class Fuzzer:
    def __init__(self, seed, compiles=False):
        self._seed, self._runtime, self._compiles = seed, Runtime(), compiles
        self.tally, self.faults, self.stops = Counter(), [], []
        self._held = Counter()
        self.versions = set()

    @property
    def reached(self):
        return {op for op, count in self._held.items() if count >= ENOUGH_CASES}

    def close(self):
        self._runtime.close()

    def fuzz(self, op, wanted):
        """Tries cases until onnxruntime has run `wanted` of them."""
        # A new MLIR context takes longer than all else that is done with a model.
        with mock.patch.object(importer, "new_context", cache(importer.new_context)):
            self._fuzz(op, wanted)

    def _fuzz(self, op, wanted):
        rng, versions = random.Random(f"{self._seed} {op}"), opsets_by_version(op)
        running = []
        for attempt in range(wanted * _MAX_TRIES_PER_CASE + _TRIES_FOR_A_FIRST_CASE):
            if len(running) == wanted or not versions or (attempt > _TRIES_FOR_A_FIRST_CASE and not running):
                return
            case = self._next_case(op, rng.choice(versions[attempt % len(versions)]), running, rng)
            self.tally["cases"] += 1
            # With nothing declared, onnxruntime's kernel decides, and not its check of the graph.
            bare = model_and_feed(case, [UNRANKED] * len(case.operands))
            if not isinstance(outputs := self._run(*bare), str) and not has_undefined_contents(case):
                running.append(case)
                self._hold(case, outputs, rng)

    def _next_case(self, op, opset, running, rng):
        tests, luck = node_tests().get(op), rng.random()
        if running and luck < 0.4:
            # What ran is mutated further, which leads far from the node tests.
            return mutated(at_opset(rng.choice(running), opset), rng)
        if tests and luck < 0.9:
            case = at_opset(rng.choice(tests), opset)
        else:
            case = from_schema(op, opset, rng)
            case.attrs = {name: value for name, value in case.attrs.items() if value is not None}
        return mutated(case, rng) if rng.random() < 0.85 else case

    def _run(self, model, feed):
        self.tally["runs in onnxruntime"] += 1
        return self._runtime.run(model, feed)

    def _hold(self, case, outputs, rng):
        self.tally["cases that onnxruntime runs"] += 1
        self.versions.add((case.op, case.schema.since_version))
        for index in range(_MODELS_PER_CASE):
            forms = random_forms(case, rng)
            if is_known_gap(case, forms):
                self.tally["left out as known gaps"] += 1
                continue
            self.tally["models"] += 1
            try:
                self._check(case, forms, outputs, with_output=index == 0)
            except FixupError as refusal:
                if not _is_intended(refusal):
                    self.faults.append(f"{case} as {forms}: refused: {refusal}")
                self.tally["refused"] += 1
                return
            except Exception as error:
                self.faults.append(
                    f"{case} as {forms}: {type(error).__name__}: {' '.join(str(error).split())}"
                )
                return
        self._held[case.op] += 1

    def _check(self, case, forms, outputs, with_output):
        model, feed = model_and_feed(case, forms)
        facts = check_facts(model, feed, outputs)
        is_folded = any(map(is_constant, facts))
        self.tally["models with a folded value"] += is_folded
        if self._compiles and with_output:
            self._check_compiled(case, [() if form == UNRANKED else form for form in forms])
        if not with_output or UNRANKED in forms or not (case.opset < TARGET_OPSET or is_folded):
            return
        # Its check of the graph may reject the model once the shapes are declared.
        if not isinstance(declared := self._run(model, feed), str):
            self.tally["ONNX outputs compared"] += 1
            is_random = "seed" in case.schema.attributes
            check_onnx_output(model, feed, declared, self._runtime, is_random)

    def _check_compiled(self, case, forms):
        model, feed = model_and_feed(case, forms)
        wanted = self._run(model, feed)
        if isinstance(wanted, str) or "seed" in case.schema.attributes:
            return
        if all(isinstance(array, np.ndarray) for array in (*feed.values(), *wanted)):
            is_coarse = any(array.dtype == np.float16 for array in wanted)
            verdict, details = tally_compiled(
                model, [(feed, wanted)], self.tally, 2e-2 if is_coarse else 1e-4
            )
            if verdict != RIGHT:
                self.stops.append(f"{verdict}: {case} as {forms}: {details}")


def _is_intended(refusal):
    """Forms that opset 17 cannot express are refused by name."""
    return " removed" in str(refusal)
