// RUN: python %S/apply.py walk < %s | FileCheck %s
// RUN: python %S/apply.py greedy < %s | FileCheck %s

// The written type holds what both branches yield.
// CHECK-LABEL: func.func @join
// CHECK: torch.prim.If
// CHECK-NEXT: torch.tensor_static_info_cast %arg1
// CHECK: torch.prim.If.yield %arg2
func.func @join(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[1],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[1],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// A cast to the written type would claim what nothing shows.
// CHECK-LABEL: func.func @too_static
// CHECK-NEXT: onnx.If
func.func @too_static(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[8],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[4],f32> {
    torch.operator_terminator %b : !torch.vtensor<[8],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[4],f32>
}

// CHECK-LABEL: func.func @two_ranks
// CHECK-NEXT: onnx.If
func.func @two_ranks(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[?,1],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[?,1],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}
