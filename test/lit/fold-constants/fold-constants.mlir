// RUN: torch-mlir-fixup-opt --fixup-fold-constants --split-input-file %s | FileCheck %s

// A static size becomes a constant.
// CHECK-LABEL: func.func @static_size
// CHECK-NEXT: dense<3>
// CHECK-NEXT: return
func.func @static_size(%arg0: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[1],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[1],si64>
  return %0 : !torch.vtensor<[1],si64>
}

// -----

// A dynamic one does not.
// CHECK-LABEL: func.func @dynamic_size
// CHECK: onnx.Shape
func.func @dynamic_size(%arg0: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[1],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 1 : si64} : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[1],si64>
  return %0 : !torch.vtensor<[1],si64>
}

// -----

// Nor does a large result.
// CHECK-LABEL: func.func @large
// CHECK: onnx.ConstantOfShape
func.func @large() -> !torch.vtensor<[1000000,1000000],f32> attributes {fixup.inputs = [], torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1000000> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.ConstantOfShape"(%0) : (!torch.vtensor<[2],si64>) -> !torch.vtensor<[1000000,1000000],f32>
  return %1 : !torch.vtensor<[1000000,1000000],f32>
}

// -----

// A check that never holds is constant too, and must stay.
// CHECK-LABEL: func.func @failing_check
// CHECK-NOT: "always"
// CHECK: torch.runtime.assert {{.*}}"never"
func.func @failing_check(%arg0: !torch.vtensor<[3],f32>) -> !torch.vtensor<[3],f32> {
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  torch.runtime.assert %true, "always"
  torch.runtime.assert %false, "never"
  return %arg0 : !torch.vtensor<[3],f32>
}
