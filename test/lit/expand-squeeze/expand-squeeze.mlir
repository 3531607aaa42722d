// RUN: torch-mlir-fixup-opt --fixup-expand-squeeze --split-input-file %s | FileCheck %s

// The static 1 goes at once, and the dynamic size is tested.
// CHECK-LABEL: func.func @dynamic
// CHECK: onnx.If
// CHECK: onnx.Squeeze
// CHECK-SAME: -> !torch.vtensor<[?,3],f32>
// CHECK: onnx.Equal
// CHECK-NEXT: onnx.If
// CHECK: onnx.Squeeze
// CHECK-SAME: -> !torch.vtensor<[3],f32>
func.func @dynamic(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,1,3],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?,1,3],f32> {
    %4 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,1,3],f32>) -> !torch.vtensor<[?,1,3],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?,1,3],f32>
  }, {
    %4 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?,1,3],f32>) -> !torch.vtensor<[?,1,3],f32>
    torch.operator_terminator %4 : !torch.vtensor<[?,1,3],f32>
  }
  %2 = torch.operator "onnx.Squeeze"(%1) : (!torch.vtensor<[?,1,3],f32>) -> !torch.vtensor<*,f32>
  %3 = torch.operator "onnx.Reshape"(%2, %0) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %3 : !torch.vtensor<[?],f32>
}

// -----

// Static sizes need no test.
// CHECK-LABEL: func.func @static
// CHECK: onnx.If
// CHECK-NOT: onnx.Equal
// CHECK: onnx.Squeeze
// CHECK-NEXT: return
func.func @static(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[2,1],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[2,1],f32> {
    %2 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[2,1],f32>) -> !torch.vtensor<[2,1],f32>
    torch.operator_terminator %2 : !torch.vtensor<[2,1],f32>
  }, {
    %2 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[2,1],f32>) -> !torch.vtensor<[2,1],f32>
    torch.operator_terminator %2 : !torch.vtensor<[2,1],f32>
  }
  %1 = torch.operator "onnx.Squeeze"(%0) : (!torch.vtensor<[2,1],f32>) -> !torch.vtensor<[2],f32>
  return %1 : !torch.vtensor<[2],f32>
}
