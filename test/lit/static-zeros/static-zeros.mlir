// RUN: torch-mlir-fixup-opt --fixup-decompose --split-input-file %s | FileCheck %s

// A sum without terms is 0.
// CHECK-LABEL: func.func @no_terms
// CHECK-NOT: onnx.MatMul
// CHECK: onnx.ConstantOfShape{{.*}} -> !torch.vtensor<[3,7],f32>
func.func @no_terms(%arg0: !torch.vtensor<[3,0],f32>, %arg1: !torch.vtensor<[0,7],f32>) -> !torch.vtensor<[3,7],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%arg0, %arg1) : (!torch.vtensor<[3,0],f32>, !torch.vtensor<[0,7],f32>) -> !torch.vtensor<[3,7],f32>
  return %0 : !torch.vtensor<[3,7],f32>
}

// -----

// CHECK-LABEL: func.func @no_elements
// CHECK-NOT: onnx.Reshape
// CHECK: onnx.ConstantOfShape{{.*}} -> !torch.vtensor<[0,6],f32>
func.func @no_elements(%arg0: !torch.vtensor<[0,2,3],f32>) -> !torch.vtensor<[0,6],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 6]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Reshape"(%arg0, %0) : (!torch.vtensor<[0,2,3],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[0,6],f32>
  return %1 : !torch.vtensor<[0,6],f32>
}

// -----

// A size that is 0 only at run time troubles nobody.
// CHECK-LABEL: func.func @dynamic
// CHECK: onnx.Reshape
// CHECK: onnx.MatMul
func.func @dynamic(%arg0: !torch.vtensor<[?,2,3],f32>, %arg1: !torch.vtensor<[6,7],f32>) -> !torch.vtensor<[?,7],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 6]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Reshape"(%arg0, %0) : (!torch.vtensor<[?,2,3],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,6],f32>
  %2 = torch.operator "onnx.MatMul"(%1, %arg1) : (!torch.vtensor<[?,6],f32>, !torch.vtensor<[6,7],f32>) -> !torch.vtensor<[?,7],f32>
  return %2 : !torch.vtensor<[?,7],f32>
}
