// RUN: torch-mlir-fixup-opt --fixup-convert-if --split-input-file --verify-diagnostics %s | FileCheck %s

// The result is the join, and only the yield that is more static gets a cast. The condition has any rank.
// CHECK-LABEL: func.func @join
// CHECK: torch.aten.Bool.Tensor
// CHECK-NEXT: torch.prim.If %{{.*}} -> (!torch.vtensor<[?],f32>)
// CHECK-NEXT: onnx.Neg
// CHECK-NEXT: torch.tensor_static_info_cast
// CHECK-SAME: !torch.vtensor<[1],f32> to !torch.vtensor<[?],f32>
// CHECK: onnx.Abs
// CHECK-NEXT: torch.prim.If.yield
func.func @join(%arg0: !torch.vtensor<[1,1],i1>, %arg1: !torch.vtensor<[?],f32>, %arg2: !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[1,1],i1>) -> !torch.vtensor<[?],f32> {
    %1 = torch.operator "onnx.Abs"(%arg1) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }, {
    %1 = torch.operator "onnx.Neg"(%arg2) : (!torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    torch.operator_terminator %1 : !torch.vtensor<[1],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// A declared type that is too narrow is widened, never cast to.
// CHECK-LABEL: func.func @never_narrows
// CHECK-SAME: -> !torch.vtensor<[?],f32>
// CHECK-NOT: to !torch.vtensor<[4],f32>
func.func @never_narrows(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[4],f32>, %arg2: !torch.vtensor<[8],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    %1 = torch.operator "onnx.Abs"(%arg2) : (!torch.vtensor<[8],f32>) -> !torch.vtensor<[8],f32>
    torch.operator_terminator %1 : !torch.vtensor<[8],f32>
  }, {
    %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
    torch.operator_terminator %1 : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// Two ranks have no join.
func.func @two_ranks(%arg0: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[1],si64>
  %3 = torch.operator "onnx.Equal"(%2, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  // expected-error @below {{its branches yield different ranks}}
  %4 = torch.operator "onnx.If"(%3) : (!torch.vtensor<[1],i1>) -> !torch.vtensor<*,f32> {
    %6 = torch.operator "onnx.Identity"(%arg0) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?,?],f32>
  }, {
    %6 = torch.operator "onnx.Squeeze"(%arg0, %0) : (!torch.vtensor<[?,?],f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %6 : !torch.vtensor<[?],f32>
  }
  %5 = torch.operator "onnx.Reshape"(%4, %1) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %5 : !torch.vtensor<[?],f32>
}
