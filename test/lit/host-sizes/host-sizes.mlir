// RUN: torch-mlir-fixup-opt --fixup-host-sizes --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @arithmetic
// CHECK: %[[N:.*]] = torch.aten.size.int %arg0
// CHECK: torch.aten.mul.int %[[N]]
// CHECK: torch.aten.zeros
// CHECK-NOT: onnx.
func.func @arithmetic(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %two = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[2]> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0 = torch.operator "onnx.Shape"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Mul"(%0, %two) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.ConstantOfShape"(%1) : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %2 : !torch.vtensor<[?],f32>
}

// -----

// CHECK-LABEL: func.func @regrouped
// CHECK: torch.prims.collapse
// CHECK-SAME: -> !torch.vtensor<[?,8],f32>
// CHECK: torch.prims.split_dim
// CHECK-SAME: -> !torch.vtensor<[?,2,4],f32>
// CHECK-NOT: torch.runtime.assert
func.func @regrouped(%x: !torch.vtensor<[?,?,8],f32>) -> !torch.vtensor<[?,2,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %target = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 2, 4]> : tensor<3xsi64>} : () -> !torch.vtensor<[3],si64>
  %0 = torch.operator "onnx.Reshape"(%x, %target) : (!torch.vtensor<[?,?,8],f32>, !torch.vtensor<[3],si64>) -> !torch.vtensor<[?,2,4],f32>
  return %0 : !torch.vtensor<[?,2,4],f32>
}

// -----

// CHECK-LABEL: func.func @may_not_fit
// CHECK: torch.runtime.assert {{.*}} as many elements as its operand
func.func @may_not_fit(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?,3],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %target = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[-1, 3]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %0 = torch.operator "onnx.Reshape"(%x, %target) : (!torch.vtensor<[?],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,3],f32>
  return %0 : !torch.vtensor<[?,3],f32>
}

// -----

// Arithmetic on data stays in tensors.
// CHECK-LABEL: func.func @data
// CHECK-NEXT: onnx.Add
func.func @data(%x: !torch.vtensor<[?],f32>, %n: !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%n, %n) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],si64>
  return %0 : !torch.vtensor<[1],si64>
}
