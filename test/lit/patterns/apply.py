"""`apply.py walk|greedy`: applies the public patterns to the module on standard input."""

import sys

from torch_mlir import rewrite

from torch_mlir_fixup.ir.mlir_reader import parse_module
from torch_mlir_fixup.patterns import populate_if_patterns

DRIVERS = {"walk": rewrite.walk_and_apply_patterns, "greedy": rewrite.apply_patterns_and_fold_greedily}

module = parse_module(sys.stdin.buffer.read())
with module.context:
    patterns = rewrite.RewritePatternSet()
    populate_if_patterns(patterns)
    DRIVERS[sys.argv[1]](module.operation, patterns.freeze())
module.operation.verify()
print(module)
