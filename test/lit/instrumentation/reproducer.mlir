// RUN: rm -f %t.whole %t.local
// RUN: not torch-mlir-fixup-opt %s --cse --onnx-fixup-pipeline=strict --canonicalize --mlir-pass-pipeline-crash-reproducer=%t.whole 2>&1 | FileCheck %s
// RUN: FileCheck %s --check-prefix=WHOLE < %t.whole
// RUN: not torch-mlir-fixup-opt --run-reproducer %t.whole 2>&1 | FileCheck %s
// CHECK: reproducer.mlir:{{[0-9]+}}:8: error: If 'line {{[0-9]+}}' needs a run-time check, which --strict forbids
// WHOLE: onnx.Identity
// WHOLE: pipeline: "builtin.module(cse, onnx-fixup-pipeline{strict}, canonicalize{

// RUN: not torch-mlir-fixup-opt %s --cse --onnx-fixup-pipeline=strict --mlir-pass-pipeline-crash-reproducer %t.local --mlir-pass-pipeline-local-reproducer
// RUN: FileCheck %s --check-prefix=LOCAL < %t.local
// RUN: not torch-mlir-fixup-opt --run-reproducer < %t.local 2>&1 | FileCheck %s
// LOCAL: pipeline: "builtin.module(fixup-prune-branches{strict})"

// RUN: not torch-mlir-fixup-opt %s --onnx-fixup-pipeline=strict --mlir-print-ir-after-failure 2>&1 | FileCheck %s --check-prefix=FAILED
// FAILED-NOT: func.func
// FAILED: IR Dump After FixupPruneBranches Failed: fixup-prune-branches //
// FAILED-NOT: IR Dump

// Only the then branch has the rank that the function declares.
!row = !torch.vtensor<[?],f32>
!column = !torch.vtensor<[?,1],f32>
func.func @main(%c: !torch.vtensor<[],i1>, %a: !row, %b: !column) -> !row attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !row {
    %kept = torch.operator "onnx.Identity"(%b) : (!column) -> !column
    torch.operator_terminator %kept : !column
  }, {
    torch.operator_terminator %a : !row
  }
  return %0 : !row
}
