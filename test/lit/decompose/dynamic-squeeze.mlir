// RUN: torch-mlir-fixup-opt --fixup-decompose=only=dynamic-squeeze --fixup-infer-types --split-input-file %s | FileCheck %s

// Gather would take any size, so a check keeps the error.
// CHECK-LABEL: func.func @dynamic
// CHECK: size 1 of its operand must be 1
// CHECK-NOT: onnx.Squeeze
// CHECK: onnx.Gather
func.func @dynamic(%arg0: !torch.vtensor<[2,?],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[2,?],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[2],f32>
  return %1 : !torch.vtensor<[2],f32>
}

// -----

// A static 1 works upstream.
// CHECK-LABEL: func.func @static
// CHECK-NOT: assert
// CHECK: onnx.Squeeze
func.func @static(%arg0: !torch.vtensor<[?,1],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,1],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}
