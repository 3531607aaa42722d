// RUN: torch-mlir-fixup-opt %s --onnx-fixup-repair --mlir-print-ir-before fixup-prune-branches --mlir-print-ir-after=fixup-prune-branches,cse --cse -o /dev/null 2>&1 | FileCheck %s
// CHECK: IR Dump Before FixupPruneBranches: fixup-prune-branches //
// CHECK-NEXT: func.func @main
// CHECK: onnx.Tanh
// CHECK: IR Dump After FixupPruneBranches: fixup-prune-branches //
// CHECK-NEXT: func.func @main
// CHECK-NOT: onnx.Tanh
// CHECK-NOT: fixup-
// CHECK: IR Dump After CSEPass: cse //

// RUN: torch-mlir-fixup-opt %s --onnx-fixup-pipeline --mlir-print-ir-after-all --mlir-print-ir-after-change -o /dev/null 2>&1 | FileCheck %s --check-prefix=EDITS
// EDITS-NOT: func.func
// EDITS: IR Dump After FixupPruneBranches
// EDITS-NOT: fixup-peel-loops
// EDITS: IR Dump After FixupConvertIf
// EDITS-NOT: onnx.If
// EDITS: torch.prim.If
// EDITS: IR Dump After OnnxFixupPipeline: onnx-fixup-pipeline //
// EDITS-NEXT: module {

// A single pass is one dump, and a stage that has no flag has a name too.
// RUN: torch-mlir-fixup-opt %s --fixup-fold-constants --onnx-fixup-repair --mlir-print-ir-before-all --mlir-print-ir-module-scope --mlir-print-op-generic -o /dev/null 2>&1 | FileCheck %s --check-prefix=ALL
// ALL: IR Dump Before FixupFoldConstants: fixup-fold-constants ('builtin.module' operation)
// ALL-NOT: fixup-
// ALL: IR Dump Before OnnxFixupRepair
// ALL: IR Dump Before FixupUpgradeOpset: fixup-upgrade-opset ('func.func' operation: @main)
// ALL-NEXT: "builtin.module"

// RUN: rm -rf %t && torch-mlir-fixup-opt %s --cse --onnx-fixup-repair --cse --mlir-print-ir-after=cse,fixup-prune-branches --mlir-print-ir-tree-dir=%t -o /dev/null
// RUN: find %t -type f | sort | FileCheck %s --check-prefix=TREE
// TREE: builtin_module_no-symbol-name/0_cse.mlir
// TREE-NEXT: builtin_module_no-symbol-name/2_cse.mlir
// TREE-NEXT: builtin_module_no-symbol-name/func_func_main/1_fixup-prune-branches.mlir

// RUN: not torch-mlir-fixup-opt %s --onnx-fixup-pipeline --mlir-print-ir-after=fixup-prune-branch 2>&1 | FileCheck %s --check-prefix=TYPO
// TYPO: error: --mlir-print-ir-after: there is no pass 'fixup-prune-branch'; the nearest names are 'fixup-prune-branches'

!t = !torch.vtensor<[2],f32>
!flag = !torch.vtensor<[],i1>
func.func @main(%c: !flag, %x: !t) -> !t attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %true = torch.operator "onnx.Constant"() {torch.onnx.value = dense<true> : tensor<i1>} : () -> !flag
  %0 = torch.operator "onnx.If"(%true) : (!flag) -> !t {
    %dead = torch.operator "onnx.Tanh"(%x) : (!t) -> !t
    torch.operator_terminator %dead : !t
  }, {
    torch.operator_terminator %x : !t
  }
  %1 = torch.operator "onnx.If"(%c) : (!flag) -> !t {
    %negated = torch.operator "onnx.Neg"(%0) : (!t) -> !t
    torch.operator_terminator %negated : !t
  }, {
    torch.operator_terminator %0 : !t
  }
  return %1 : !t
}
