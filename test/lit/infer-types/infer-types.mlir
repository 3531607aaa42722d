// RUN: torch-mlir-fixup-opt --fixup-infer-types --split-input-file %s | FileCheck %s

// The stock importer writes rank 0 for what follows an If.
// CHECK-LABEL: func.func @false_rank_zero
// CHECK-SAME: -> !torch.vtensor<[?,3],f32>
// CHECK: onnx.Relu
// CHECK-SAME: -> !torch.vtensor<[?,3],f32>
func.func @false_rank_zero(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[2,3],f32>, %z: !torch.vtensor<[5,3],f32>) -> !torch.vtensor<[],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %r = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],f32> {
    torch.operator_terminator %x : !torch.vtensor<[2,3],f32>
  }, {
    torch.operator_terminator %z : !torch.vtensor<[5,3],f32>
  }
  %y = torch.operator "onnx.Relu"(%r) : (!torch.vtensor<[],f32>) -> !torch.vtensor<[],f32>
  return %y : !torch.vtensor<[],f32>
}

// -----

// An unknown op keeps its declared type.
// CHECK-LABEL: func.func @unknown_op
// CHECK: onnx.Unheard
// CHECK-SAME: -> !torch.vtensor<[7],f32>
func.func @unknown_op(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[7],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Unheard"(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[7],f32>
  return %y : !torch.vtensor<[7],f32>
}
