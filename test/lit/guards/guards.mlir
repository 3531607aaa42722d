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

// -----

// Sizes from the data are checked where they first make a tensor, and not again for a tensor like it.
// CHECK-LABEL: func.func @zeros_like
// CHECK: its sizes are out of range
// CHECK-NOT: its sizes are out of range
func.func @zeros_like(%arg0: !torch.vtensor<[?,?],f32>, %arg1: !torch.vtensor<[],si64>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %zero = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %one = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %axes = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0 = torch.operator "onnx.Unsqueeze"(%arg1, %axes) : (!torch.vtensor<[],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.ConstantOfShape"(%0) : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  %2 = torch.operator "onnx.Shape"(%1) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %3 = torch.operator "onnx.ConstantOfShape"(%2) : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  %4 = torch.operator "onnx.Add"(%1, %3) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %4 : !torch.vtensor<[?],f32>
}
