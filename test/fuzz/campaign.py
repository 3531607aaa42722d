"""A long run, from the `test` folder: `python -m fuzz.campaign onnx|iree MODELS [SEED]`."""

import sys
from collections import Counter

from hypothesis import assume, given, seed, settings

from fuzz.generator import cases
from fuzz.properties import SETTINGS, check_iree_route, check_onnx_route

# Hypothesis keeps a record of each run, so a campaign is many short ones.
_BATCH = 250


def main(route, models, first_seed="0"):
    check, tally, number = (
        {"onnx": check_onnx_route, "iree": check_iree_route}[route],
        Counter(),
        int(first_seed),
    )
    passed = set()
    while (left := int(models) - tally["models"]) > 0:

        @seed(number := number + 1)
        @settings(SETTINGS, max_examples=min(left, _BATCH))
        @given(cases())
        def batch(case):
            # Hypothesis often draws one model in several ways.
            assume((key := hash(case.model.SerializeToString())) not in passed)
            check(case, tally)
            passed.add(key)

        batch()
    for name, count in tally.most_common():
        print(f"{count:8} {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
