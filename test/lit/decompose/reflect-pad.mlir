// RUN: torch-mlir-fixup-opt --fixup-decompose=only=reflect-pad --fixup-infer-types --split-input-file %s | FileCheck %s

// Mirrored indices replace the Pad.
// CHECK-LABEL: func.func @reflect
// CHECK-NOT: onnx.Pad
// CHECK: onnx.Gather
// CHECK-SAME: -> !torch.vtensor<[7],f32>
func.func @reflect(%arg0: !torch.vtensor<[4],f32>) -> !torch.vtensor<[7],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2, 1]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Pad"(%arg0, %0) {torch.onnx.mode = "reflect"} : (!torch.vtensor<[4],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[7],f32>
  return %1 : !torch.vtensor<[7],f32>
}

// -----

// Other modes work upstream.
// CHECK-LABEL: func.func @edge
// CHECK: onnx.Pad
func.func @edge(%arg0: !torch.vtensor<[4],f32>) -> !torch.vtensor<[7],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2, 1]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Pad"(%arg0, %0) {torch.onnx.mode = "edge"} : (!torch.vtensor<[4],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[7],f32>
  return %1 : !torch.vtensor<[7],f32>
}
