// RUN: torch-mlir-fixup-opt --fixup-round-products --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @rounded
// CHECK: %[[P:.*]] = torch.operator "onnx.Mul"
// CHECK: %[[HUGE:.*]] = torch.operator "onnx.Greater"(%[[P]],
// CHECK: %[[R:.*]] = torch.operator "onnx.Where"(%[[HUGE]], %{{.*}}, %[[P]])
// CHECK: "onnx.Sub"(%[[R]], %arg1)
func.func @rounded(%arg0: !torch.vtensor<[4],f32>, %arg1: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Mul"(%arg0, %arg0) : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  %1 = torch.operator "onnx.Sub"(%0, %arg1) : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  return %1 : !torch.vtensor<[4],f32>
}

// -----

// Half of a number needs no rounding.
// CHECK-LABEL: func.func @exact
// CHECK-NOT: onnx.Where
func.func @exact(%arg0: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %half = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0.5> : tensor<4xf32>} : () -> !torch.vtensor<[4],f32>
  %0 = torch.operator "onnx.Mul"(%arg0, %half) : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  %1 = torch.operator "onnx.Add"(%0, %arg0) : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  return %1 : !torch.vtensor<[4],f32>
}
