"""A long run, from the `test` folder: `python -m fuzz_values.campaign [OP ...]`."""

import argparse
import sys
from contextlib import closing

from fuzz_ops.seeds import all_ops
from fuzz_values.fuzzer import Fuzzer
from torch_mlir_fixup.decompositions import sets
from torch_mlir_fixup.decompositions.framework.library import members


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--types", help="element types as NumPy names them, with commas; default: all")
    parser.add_argument(
        "--sizes", type=int, help="how many expressions over sizes; default: 160 with all ops"
    )
    parser.add_argument(
        "--chains", type=int, help="how many chains of ops that fuse; default: 480 with all ops"
    )
    parser.add_argument(
        "--plain", action="store_true", help="without the kernels for speed, as MLIR output is"
    )
    args = parser.parse_intermixed_args()
    if unknown := set(args.ops) - set(all_ops()):
        parser.error(f"no such op: {', '.join(sorted(unknown))}")
    skip = sorted({"fuse", *(each.name for each in members(sets.FOR_SPEED))}) if args.plain else []
    ops = args.ops or all_ops()
    with closing(Fuzzer(args.seed, lambda finding: print(finding[:1200], flush=True), skip=skip)) as fuzzer:
        for op in ops:
            fuzzer.add_op(op, args.types and args.types.split(","))
        fuzzer.add_size_expressions(160 * (not args.ops) if args.sizes is None else args.sizes)
        fuzzer.add_chains(480 * (not args.ops) if args.chains is None else args.chains)
        fuzzer.finish()
    for name, count in fuzzer.tally.most_common():
        print(f"{count:8} {name}")
    print(f"{len(fuzzer.reached):8} pairs of an op and a type")
    print(f"{len(fuzzer.stops):8} not compiled")
    print(f"{len(fuzzer.faults):8} faults")
    print("not reached:", *sorted(set(ops) - {op for op, _ in fuzzer.reached}))
    return bool(fuzzer.faults)


if __name__ == "__main__":
    sys.exit(main())
