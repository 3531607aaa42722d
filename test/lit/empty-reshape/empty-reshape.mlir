// RUN: torch-mlir-fixup-opt --fixup-empty-reshape --split-input-file %s | FileCheck %s

// A 0 would copy the size that it came from.
// CHECK-LABEL: func.func @own_size
// CHECK: "onnx.Reshape"{{.*}} {torch.onnx.allowzero = 1 : si64}
func.func @own_size(%arg0: !torch.vtensor<[?,4],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?,2,2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 1 : si64} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2, 2]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %2 = torch.operator "onnx.Concat"(%0, %1) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[1],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3],si64>
  %3 = torch.operator "onnx.Reshape"(%arg0, %2) : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor<[?,2,2],f32>
  return %3 : !torch.vtensor<[?,2,2],f32>
}

// -----

// A 0 from another tensor copies a size that need not be 0.
// CHECK-LABEL: func.func @other_size
// CHECK-NOT: allowzero
func.func @other_size(%arg0: !torch.vtensor<[?,4],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?,2,2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg1) {torch.onnx.end = 1 : si64} : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2, 2]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %2 = torch.operator "onnx.Concat"(%0, %1) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[1],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3],si64>
  %3 = torch.operator "onnx.Reshape"(%arg0, %2) : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor<[?,2,2],f32>
  return %3 : !torch.vtensor<[?,2,2],f32>
}

// -----

// The spec forbids -1 beside a true 0.
// CHECK-LABEL: func.func @inferred_size
// CHECK-NOT: allowzero
func.func @inferred_size(%arg0: !torch.vtensor<[?,4],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?,2,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 1 : si64} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2, -1]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %2 = torch.operator "onnx.Concat"(%0, %1) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[1],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[3],si64>
  %3 = torch.operator "onnx.Reshape"(%arg0, %2) : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor<[?,2,?],f32>
  return %3 : !torch.vtensor<[?,2,?],f32>
}
