// RUN: torch-mlir-fixup-opt --onnx-fixup-pipeline --split-input-file %s | FileCheck %s

// An index from the data is clamped, and its check comes after the read.
// CHECK-LABEL: func.func @from_data
// CHECK: onnx.Min
// CHECK: onnx.Gather
// CHECK: torch.runtime.assert
// CHECK-SAME: an index is out of range
func.func @from_data(%arg0: !torch.vtensor<[4],f32>, %arg1: !torch.vtensor<[3],si64>) -> !torch.vtensor<[3],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Gather"(%arg0, %arg1) : (!torch.vtensor<[4],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor<[3],f32>
  return %0 : !torch.vtensor<[3],f32>
}

// -----

// CHECK-LABEL: func.func @dynamic_depth
// CHECK: torch.runtime.assert
// CHECK-SAME: must agree in the size that is summed over
func.func @dynamic_depth(%arg0: !torch.vtensor<[2,?],f32>, %arg1: !torch.vtensor<[?,2],f32>) -> !torch.vtensor<[2,2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%arg0, %arg1) : (!torch.vtensor<[2,?],f32>, !torch.vtensor<[?,2],f32>) -> !torch.vtensor<[2,2],f32>
  return %0 : !torch.vtensor<[2,2],f32>
}

// -----

// The facts decide these checks, so none is left.
// CHECK-LABEL: func.func @decided
// CHECK-NOT: torch.runtime.assert
func.func @decided(%arg0: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[2,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[3, 0]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Gather"(%arg0, %0) : (!torch.vtensor<[4,4],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[2,4],f32>
  %2 = torch.operator "onnx.MatMul"(%1, %arg0) : (!torch.vtensor<[2,4],f32>, !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[2,4],f32>
  return %2 : !torch.vtensor<[2,4],f32>
}
