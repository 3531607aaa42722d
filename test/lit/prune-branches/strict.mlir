// RUN: torch-mlir-fixup-opt --fixup-prune-branches=strict --split-input-file --verify-diagnostics %s | FileCheck %s

// A prune that needs a check is refused.
func.func @checked(%arg0: !torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Shape"(%arg0) {torch.onnx.end = 2 : si64, torch.onnx.start = 1 : si64} : (!torch.vtensor<[?,?,4],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.Equal"(%1, %0) : (!torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[1],i1>
  // expected-error @below {{needs a run-time check, which --strict forbids}}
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

// A proof without a check still counts.
// CHECK-LABEL: func.func @unchecked
// CHECK-NOT: onnx.If
// CHECK: onnx.Tanh
func.func @unchecked(%arg0: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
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
