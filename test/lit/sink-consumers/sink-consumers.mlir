// RUN: torch-mlir-fixup-opt --fixup-sink-consumers --split-input-file %s | FileCheck %s

// The consumers move in up to the Reshape, where the ranks meet. Tanh stays outside.
// CHECK-LABEL: func.func @two_ranks
// CHECK: onnx.If
// CHECK: onnx.Softmax
// CHECK-NEXT: onnx.Reshape
// CHECK-NEXT: torch.operator_terminator
// CHECK: onnx.Squeeze
// CHECK-NEXT: onnx.Softmax
// CHECK-NEXT: onnx.Reshape
// CHECK-NEXT: torch.operator_terminator
// CHECK-NEXT: }
// CHECK-NEXT: onnx.Tanh
func.func @two_ranks(%arg0: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[1],si64>
  %3 = torch.operator "onnx.Equal"(%2, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %4 = torch.operator "onnx.If"(%3) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<*,f32> {
    %8 = torch.operator "onnx.Identity"(%arg0) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %8 : !torch.vtensor<[?,?],f32>
  }, {
    %8 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,?],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %8 : !torch.vtensor<[?],f32>
  }
  %5 = torch.operator "onnx.Softmax"(%4) : (!torch.vtensor<*,f32>) -> !torch.vtensor<*,f32>
  %6 = torch.operator "onnx.Reshape"(%5, %1) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  %7 = torch.operator "onnx.Tanh"(%6) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %7 : !torch.vtensor<[?],f32>
}

// -----

// Branches of one rank keep their consumers outside.
// CHECK-LABEL: func.func @one_rank
// CHECK: onnx.If
// CHECK-NOT: onnx.Softmax
// CHECK: onnx.Tanh
// CHECK-NEXT: torch.operator_terminator
// CHECK-NEXT: }
// CHECK-NEXT: onnx.Softmax
func.func @one_rank(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    %2 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %2 : !torch.vtensor<[?],f32>
  }, {
    %2 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %2 : !torch.vtensor<[?],f32>
  }
  %1 = torch.operator "onnx.Softmax"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}
