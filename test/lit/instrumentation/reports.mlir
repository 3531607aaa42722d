// Our stages and the native passes around them share one report.
// RUN: torch-mlir-fixup-opt %S/print-ir.mlir --cse --onnx-fixup-pipeline --canonicalize --mlir-timing -o /dev/null 2>&1 | FileCheck %s
// CHECK: ... Execution time report ...
// CHECK: %)  Parser
// CHECK-NEXT: %)  CSEPass
// CHECK: %)  onnx-fixup-pipeline
// CHECK-NEXT: %)    fixup-upgrade-opset
// CHECK: %)    fixup-prune-branches
// CHECK-NEXT: %)      (A) Facts
// CHECK: %)    fixup-convert-if
// CHECK: %)  CanonicalizerPass
// CHECK-NEXT: %)  Output
// CHECK-NEXT: %)  Rest
// CHECK-NEXT: (100.0%)  Total
// CHECK-NOT: report

// RUN: torch-mlir-fixup-opt %S/print-ir.mlir --onnx-fixup-repair --fixup-convert-if --mlir-pass-statistics -o /dev/null 2>&1 | FileCheck %s --check-prefix=COUNTS
// COUNTS: ... Pass statistics report ...
// COUNTS: onnx-fixup-repair
// COUNTS: fixup-prune-branches
// COUNTS-NEXT: (S) 3 ops-removed
// COUNTS-NEXT: (S) 1 pruned
// COUNTS-NEXT: (S) 1 runs
// COUNTS: fixup-convert-if
// COUNTS-NOT: report

// RUN: torch-mlir-fixup-opt %S/print-ir.mlir --cse --onnx-fixup-pipeline=strict --skip widen-halves --convert-torch-onnx-to-torch --dump-pass-pipeline -o /dev/null 2>&1 | FileCheck %s --check-prefix=PASSES
// PASSES: Pass Manager with 3 passes:
// PASSES-NEXT: builtin.module(
// PASSES-NEXT: cse,
// PASSES-NEXT: onnx-fixup-pipeline{skip=widen-halves strict}(
// PASSES-NEXT: fixup-upgrade-opset,
// PASSES: repeat(
// PASSES-NOT: fixup-widen-halves
// PASSES: fixup-convert-if
// PASSES-NEXT: ),
// PASSES-NEXT: func.func(
// PASSES-NEXT: convert-torch-onnx-to-torch
