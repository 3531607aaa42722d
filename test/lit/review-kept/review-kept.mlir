// RUN: torch-mlir-fixup-opt --fixup-review-kept --split-input-file --verify-diagnostics %s | FileCheck %s

!row = !torch.vtensor<[?],f32>

// CHECK-LABEL: func.func @one_rank
// CHECK-NEXT: onnx.If
func.func @one_rank(%c: !torch.vtensor<[],i1>, %a: !row, %b: !row) -> !row attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !row {
    torch.operator_terminator %b : !row
  }, {
    torch.operator_terminator %a : !row
  }
  return %0 : !row
}

// -----

!row = !torch.vtensor<[?],f32>
!column = !torch.vtensor<[?,1],f32>

func.func @two_ranks(%c: !torch.vtensor<[],i1>, %a: !row, %b: !column) -> !torch.vtensor<*,f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  // expected-error @below {{its branches yield different ranks}}
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<*,f32> {
    torch.operator_terminator %b : !column
  }, {
    torch.operator_terminator %a : !row
  }
  return %0 : !torch.vtensor<*,f32>
}
