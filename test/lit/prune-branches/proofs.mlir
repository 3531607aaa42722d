// RUN: torch-mlir-fixup-opt --fixup-prune-branches --split-input-file %s | FileCheck %s

// A constant condition needs no check.
// CHECK-LABEL: func.func @constant
// CHECK-NOT: assert
// CHECK-NOT: onnx.If
// CHECK: onnx.Tanh
// CHECK-NOT: onnx.Neg
func.func @constant(%arg0: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<true> : tensor<i1>} : () -> !torch.vtensor<[],i1>
  %1 = torch.operator "onnx.If"(%0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[2],f32> {
    %2 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %2 : !torch.vtensor<[2],f32>
  }, {
    %2 = torch.operator "onnx.Tanh"(%arg0) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %2 : !torch.vtensor<[2],f32>
  }
  return %1 : !torch.vtensor<[2],f32>
}

// -----

// A static size decides the condition.
// CHECK-LABEL: func.func @shape
// CHECK-NOT: assert
// CHECK-NOT: onnx.If
// CHECK: onnx.Neg
// CHECK-NOT: onnx.Tanh
func.func @shape(%arg0: !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Equal"(%1, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %3 = torch.operator "onnx.If"(%2) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<[?,3],f32> {
    %4 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?,3],f32>
  }, {
    %4 = torch.operator "onnx.Tanh"(%arg0) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?,3],f32>
  }
  return %3 : !torch.vtensor<[?,3],f32>
}

// -----

// The outer If implies the inner one.
// CHECK-LABEL: func.func @path
// CHECK: onnx.If
// CHECK: onnx.Abs
// CHECK-NOT: onnx.If
// CHECK: onnx.Tanh
// CHECK-NOT: onnx.Neg
func.func @path(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[2],f32> {
    %1 = torch.operator "onnx.Abs"(%arg1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %1 : !torch.vtensor<[2],f32>
  }, {
    %1 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[2],f32> {
      %2 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
      torch.operator_terminator %2 : !torch.vtensor<[2],f32>
    }, {
      %2 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
      torch.operator_terminator %2 : !torch.vtensor<[2],f32>
    }
    torch.operator_terminator %1 : !torch.vtensor<[2],f32>
  }
  return %0 : !torch.vtensor<[2],f32>
}

// -----

// Transpose rejects the rank of the else branch, so that branch becomes a check.
// CHECK-LABEL: func.func @must_fail
// CHECK: torch.runtime.assert
// CHECK-SAME: must be true, because after the else branch, Transpose
// CHECK-NOT: onnx.If
// CHECK: onnx.Squeeze
func.func @must_fail(%arg0: !torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[4,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Equal"(%1, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %3 = torch.operator "onnx.If"(%2) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<*,f32> {
    %6 = torch.operator "onnx.Identity"(%arg0) : (!torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,?,4],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?,?,4],f32>
  }, {
    %6 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,?,4],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?,4],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?,4],f32>
  }
  %4 = torch.operator "onnx.Transpose"(%3) {torch.onnx.perm = [1 : si64, 0 : si64]} : (!torch.vtensor<*,f32>) -> !torch.vtensor<*,f32>
  %5 = torch.operator "onnx.Identity"(%4) : (!torch.vtensor<*,f32>) -> !torch.vtensor<[4,?],f32>
  return %5 : !torch.vtensor<[4,?],f32>
}

// -----

// Only the then branch gives the declared rank.
// CHECK-LABEL: func.func @signature
// CHECK: torch.runtime.assert
// CHECK-SAME: is declared with rank 2
// CHECK-NOT: onnx.If
// CHECK: onnx.Squeeze
func.func @signature(%arg0: !torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Equal"(%1, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %3 = torch.operator "onnx.If"(%2) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<*,f32> {
    %6 = torch.operator "onnx.Identity"(%arg0) : (!torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,?,4],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?,?,4],f32>
  }, {
    %6 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,?,4],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?,4],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?,4],f32>
  }
  %4 = torch.operator "onnx.Relu"(%3) : (!torch.vtensor<*,f32>) -> !torch.vtensor<*,f32>
  %5 = torch.operator "onnx.Identity"(%4) : (!torch.vtensor<*,f32>) -> !torch.vtensor<[?,4],f32>
  return %5 : !torch.vtensor<[?,4],f32>
}

// -----

// Two unknown sizes are not equal.
// CHECK-LABEL: func.func @two_unknown_sizes
// CHECK: onnx.If
// CHECK: onnx.Neg
// CHECK: onnx.Tanh
func.func @two_unknown_sizes(%arg0: !torch.vtensor<[?],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Shape"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg1) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Equal"(%0, %1) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %3 = torch.operator "onnx.If"(%2) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<[?],f32> {
    %4 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?],f32>
  }, {
    %4 = torch.operator "onnx.Tanh"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?],f32>
  }
  return %3 : !torch.vtensor<[?],f32>
}

// -----

// A size may be 0.
// CHECK-LABEL: func.func @size_may_be_zero
// CHECK: onnx.If
// CHECK: onnx.Neg
// CHECK: onnx.Tanh
func.func @size_may_be_zero(%arg0: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Greater"(%1, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %3 = torch.operator "onnx.If"(%2) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<[?],f32> {
    %4 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?],f32>
  }, {
    %4 = torch.operator "onnx.Tanh"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?],f32>
  }
  return %3 : !torch.vtensor<[?],f32>
}

// -----

// Softmax takes both ranks, so neither branch is dominated.
// CHECK-LABEL: func.func @both_ranks_live
// CHECK-NOT: assert
// CHECK: onnx.If
func.func @both_ranks_live(%arg0: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[1],si64>
  %3 = torch.operator "onnx.Equal"(%2, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  %4 = torch.operator "onnx.If"(%3) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<*,f32> {
    %7 = torch.operator "onnx.Identity"(%arg0) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %7 : !torch.vtensor<[?,?],f32>
  }, {
    %7 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,?],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %7 : !torch.vtensor<[?],f32>
  }
  %5 = torch.operator "onnx.Softmax"(%4) : (!torch.vtensor<*,f32>) -> !torch.vtensor<*,f32>
  %6 = torch.operator "onnx.Reshape"(%5, %1) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %6 : !torch.vtensor<[?],f32>
}
