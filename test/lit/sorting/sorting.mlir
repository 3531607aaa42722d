// RUN: torch-mlir-fixup-opt --fixup-decompose --split-input-file %s | FileCheck %s

// One network orders the groups, and one the members of the best groups.
// CHECK-LABEL: func.func @many
// CHECK: onnx.Loop
// CHECK: torch.aten.bitwise_xor.Tensor
// CHECK: onnx.Loop
// CHECK: torch.aten.bitwise_xor.Tensor
func.func @many(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[1000],si64> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %k = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1000> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0:2 = torch.operator "onnx.TopK"(%x, %k) : (!torch.vtensor<[?],f32>, !torch.vtensor<[1],si64>) -> (!torch.vtensor<[1000],f32>, !torch.vtensor<[1000],si64>)
  return %0#1 : !torch.vtensor<[1000],si64>
}

// -----

// CHECK-LABEL: func.func @few
// CHECK-NOT: {{onnx.Loop|onnx.TopK}}
// CHECK: return
func.func @few(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[5],si64> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %k = torch.operator "onnx.Constant"() {torch.onnx.value = dense<5> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0:2 = torch.operator "onnx.TopK"(%x, %k) : (!torch.vtensor<[?],f32>, !torch.vtensor<[1],si64>) -> (!torch.vtensor<[5],f32>, !torch.vtensor<[5],si64>)
  return %0#1 : !torch.vtensor<[5],si64>
}
