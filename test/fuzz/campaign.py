"""A long run, from the `test` folder: `python -m fuzz.campaign onnx|mlir|vmfb MODELS`."""

import argparse
import pickle
import sys
from collections import Counter
from pathlib import Path

from hypothesis import assume, given, seed, settings
from hypothesis.errors import UnsatisfiedAssumption

from fuzz.generator import cases
from fuzz.properties import SETTINGS, check_mlir_route, check_onnx_route, check_vmfb_route

ROUTES = {"onnx": check_onnx_route, "mlir": check_mlir_route, "vmfb": check_vmfb_route}
# Hypothesis keeps a record of each run, so a campaign is many short ones, each with the next seed.
BATCH = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("route", choices=ROUTES)
    parser.add_argument("models", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shrink", action="store_true", help="stop at the first failure, and shrink it")
    parser.add_argument("--keep", type=Path, help="a folder for the cases that fail")
    args = parser.parse_args()
    tally, done = Counter(), set()

    def check(case):
        # Hypothesis often draws one model in several ways.
        assume((key := hash(case.model.SerializeToString())) not in done)
        try:
            ROUTES[args.route](case, tally)
        except Exception as error:
            if args.shrink or isinstance(error, UnsatisfiedAssumption):
                raise
            tally["failed"] += 1
            print(f"seed {args.seed}: {' '.join(repr(error).split())[:300]}", flush=True)
            if args.keep:
                (args.keep / f"{args.seed}-{tally['failed']}.pickle").write_bytes(pickle.dumps(case))
        done.add(key)

    while (left := args.models - tally["models"]) > 0:
        seed(args.seed)(settings(SETTINGS, max_examples=min(left, BATCH))(given(cases())(check)))()
        args.seed += 1
        print(f"so far: {dict(tally)}", file=sys.stderr, flush=True)
    for name, count in tally.most_common():
        print(f"{count:8} {name}")
    return bool(tally["failed"])


if __name__ == "__main__":
    sys.exit(main())
