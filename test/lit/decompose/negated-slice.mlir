// RUN: torch-mlir-fixup-opt --fixup-decompose=only=negated-slice --fixup-infer-types --split-input-file %s | FileCheck %s

// With a dynamic size, IREE could mistake this for a rotary embedding.
// CHECK-LABEL: func.func @dynamic
// CHECK-NOT: onnx.Neg
// CHECK: torch.aten.mul.Scalar %arg0, %int-1
func.func @dynamic(%arg0: !torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,8],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,4],f32>
  %1 = torch.operator "onnx.Concat"(%0, %arg0) {torch.onnx.axis = 1 : si64} : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,8],f32>
  return %1 : !torch.vtensor<[?,8],f32>
}

// -----

// It compares static sizes correctly.
// CHECK-LABEL: func.func @static
// CHECK: onnx.Neg
func.func @static(%arg0: !torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,8],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,4],f32>
  %1 = torch.operator "onnx.Concat"(%0, %arg0) {torch.onnx.axis = 1 : si64} : (!torch.vtensor<[2,4],f32>, !torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,8],f32>
  return %1 : !torch.vtensor<[2,8],f32>
}
