"""A long run, from the `test` folder: `python -m fuzz_ops.campaign CASES_PER_OP [OP ...]`."""

import argparse
import sys
from contextlib import closing

from fuzz_ops.fuzzer import Fuzzer
from fuzz_ops.seeds import all_ops


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=int, help="how many cases of each op onnxruntime must run")
    parser.add_argument("ops", nargs="*", help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compile", action="store_true", help="also run each case through -o model.vmfb")
    args = parser.parse_intermixed_args()
    if unknown := set(args.ops) - set(all_ops()):
        parser.error(f"no such op: {', '.join(sorted(unknown))}")
    ops = args.ops or all_ops()
    with closing(Fuzzer(args.seed, args.compile)) as fuzzer:
        for op in ops:
            before = len(fuzzer.faults)
            fuzzer.fuzz(op, args.cases)
            for fault in fuzzer.faults[before:]:
                print(fault[:900], flush=True)
    for stop in fuzzer.stops:
        print(stop[:600])
    for name, count in fuzzer.tally.most_common():
        print(f"{count:8} {name}")
    print(f"{len(fuzzer.reached):8} ops reached, in {len(fuzzer.versions)} versions")
    print(f"{len(fuzzer.faults):8} faults")
    print("not reached:", *sorted(set(ops) - fuzzer.reached))
    return bool(fuzzer.faults)


if __name__ == "__main__":
    sys.exit(main())
