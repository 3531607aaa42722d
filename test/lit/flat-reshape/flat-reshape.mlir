// RUN: torch-mlir-fixup-opt --fixup-flat-reshape --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @column
// CHECK: %[[FLAT:.*]] = torch.operator "onnx.Reshape"(%arg0, {{.*}} -> !torch.vtensor<[?],f32>
// CHECK: "onnx.Reshape"(%[[FLAT]], {{.*}} -> !torch.vtensor<[?,1],f32>
func.func @column(%arg0: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 1]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Reshape"(%arg0, %0) : (!torch.vtensor<[?,?],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,1],f32>
  return %1 : !torch.vtensor<[?,1],f32>
}

// -----

// CHECK-LABEL: func.func @merged_neighbours
// CHECK: "onnx.Reshape"(%arg0, {{.*}} -> !torch.vtensor<[?,4],f32>
// CHECK-NOT: onnx.Reshape
func.func @merged_neighbours(%arg0: !torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 4]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Reshape"(%arg0, %0) : (!torch.vtensor<[?,?,4],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,4],f32>
  return %1 : !torch.vtensor<[?,4],f32>
}
