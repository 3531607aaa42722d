// RUN: torch-mlir-fixup-opt --fixup-inline-calls --split-input-file %s | FileCheck %s

// A private callee is inlined and removed.
// CHECK-LABEL: func.func @caller
// CHECK-NEXT: torch.aten.tanh
// CHECK-NEXT: return
func.func private @callee(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %y = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
func.func @caller(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %y = call @callee(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// A declaration has nothing to inline.
// CHECK-LABEL: func.func @calls_out
// CHECK-NEXT: call @elsewhere
func.func private @elsewhere(!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
func.func @calls_out(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %y = call @elsewhere(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
