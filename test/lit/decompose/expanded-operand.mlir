// RUN: torch-mlir-fixup-opt --fixup-decompose="only=expanded-operand" --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @expanded
// CHECK: onnx.Expand
// CHECK: onnx.Pad
// CHECK: %[[STORED:.*]] = torch.operator "onnx.Slice"
// CHECK: "onnx.ReduceSum"(%[[STORED]])
func.func @expanded(%arg0: !torch.vtensor<[?,1],si64>) -> !torch.vtensor<[],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[1, 32]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Expand"(%arg0, %0) : (!torch.vtensor<[?,1],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,32],si64>
  %2 = torch.operator "onnx.ReduceSum"(%1) {torch.onnx.keepdims = 0 : si64} : (!torch.vtensor<[?,32],si64>) -> !torch.vtensor<[],si64>
  return %2 : !torch.vtensor<[],si64>
}

// -----

// The other factor has every axis.
// CHECK-LABEL: func.func @masked
// CHECK-NOT: onnx.Pad
func.func @masked(%arg0: !torch.vtensor<[4,1],si64>, %arg1: !torch.vtensor<[4,32],si64>) -> !torch.vtensor<[],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<[1, 32]> : tensor<2xsi64>} : () -> !torch.vtensor<[2],si64>
  %1 = torch.operator "onnx.Expand"(%arg0, %0) : (!torch.vtensor<[4,1],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[4,32],si64>
  %2 = torch.operator "onnx.Mul"(%1, %arg1) : (!torch.vtensor<[4,32],si64>, !torch.vtensor<[4,32],si64>) -> !torch.vtensor<[4,32],si64>
  %3 = torch.operator "onnx.ReduceSum"(%2) {torch.onnx.keepdims = 0 : si64} : (!torch.vtensor<[4,32],si64>) -> !torch.vtensor<[],si64>
  return %3 : !torch.vtensor<[],si64>
}
