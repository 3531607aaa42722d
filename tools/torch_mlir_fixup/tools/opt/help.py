"""Our part of `--help`. It is plain text, because importing the passes takes longer than help should."""

HELP = """\
torch-mlir-fixup-opt is torch-mlir-opt with these passes, which mix in order with the native ones and also
work inside --pass-pipeline. Options are written as for native passes: --FLAG="strict dim=N=1".

  --onnx-fixup-pipeline      Repair control flow, convert it, and work around upstream's defects
  --onnx-fixup-repair        The repair stage alone
      Both take: input-shape=NAME=1,3,?,?  dim=NAME=SIZE  input-value=NAME=VALUE  strict  sink-budget=OPS

  --fixup-inline-calls       Inline calls within the module
  --fixup-assume             Apply the options input-shape, dim and input-value
  --fixup-value-semantics    Thread mutable tensors and lists through If and Loop
  --fixup-prune-branches     Replace an If by its dominant branch
  --fixup-evaluate-loops     Remove or evaluate loops whose trips are known
  --fixup-fold-constants     Fold small constants and no-ops
  --fixup-expand-squeeze     Write a Squeeze without axes as tests of its sizes
  --fixup-sink-consumers     Copy consumers into branches of two ranks (option: budget=OPS)
  --fixup-lower-sequences    Turn sequences and optionals into tensors
  --fixup-infer-types        Write the true type of every value
  --fixup-convert-scan       onnx.Scan to onnx.Loop
  --fixup-convert-if         onnx.If to torch.prim.If
  --fixup-safe-loops         Rewrite a torch.prim.Loop that would be miscompiled
  --fixup-convert-loop       onnx.Loop to torch.prim.Loop
  --fixup-flatten            Unroll short loops, and turn cheap Ifs into selects
  --fixup-vector-lengths, --fixup-dynamic-broadcast, --fixup-reflect-pad, --fixup-dynamic-squeeze,
  --fixup-empty-reshape, --fixup-flat-reshape, --fixup-strided-conv, --fixup-negated-slice,
  --fixup-constant-scatter, --fixup-bounded-sizes, --fixup-nearest-upsample
                             Workarounds for defects of torch-mlir and IREE
"""
