// RUN: torch-mlir-fixup-opt --fixup-unpack-outputs --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @known_length
// CHECK-SAME: -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>)
// CHECK: onnx.SequenceAt
func.func @known_length(%x: !torch.vtensor<[2],f32>) -> !torch.list<vtensor<[2],f32>> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.SequenceConstruct"(%x, %x) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.list<vtensor<[2],f32>>
  return %0 : !torch.list<vtensor<[2],f32>>
}

// -----

// CHECK-LABEL: func.func @unknown_length
// CHECK-SAME: -> !torch.list<vtensor<[2],f32>>
func.func @unknown_length(%s: !torch.list<vtensor<[2],f32>>) -> !torch.list<vtensor<[2],f32>> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  return %s : !torch.list<vtensor<[2],f32>>
}
