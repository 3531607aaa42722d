// RUN: torch-mlir-fixup-opt --fixup-convert-scan --split-input-file --verify-diagnostics %s | FileCheck %s

// A reversed input along axis 1, and an output along the last axis.
// CHECK-LABEL: func.func @axes
// CHECK-NOT: assert
// CHECK: onnx.Loop
// CHECK: onnx.Sub
// CHECK: onnx.Gather
// CHECK-SAME: torch.onnx.axis = 1
// CHECK: onnx.Transpose
// CHECK-SAME: -> !torch.vtensor<[2,?],f32>
func.func @axes(%arg0: !torch.vtensor<[2],f32>, %arg1: !torch.vtensor<[2,?],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2,?],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.Scan"(%arg0, %arg1) {torch.onnx.num_scan_inputs = 1 : si64, torch.onnx.scan_input_axes = [1 : si64], torch.onnx.scan_input_directions = [1 : si64], torch.onnx.scan_output_axes = [-1 : si64]} : (!torch.vtensor<[2],f32>, !torch.vtensor<[2,?],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2,?],f32>) {
  ^bb0(%arg2: !torch.vtensor<[2],f32>, %arg3: !torch.vtensor<[2],f32>):
    %1 = torch.operator "onnx.Add"(%arg2, %arg3) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    %2 = torch.operator "onnx.Neg"(%1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[2],f32>, !torch.vtensor<[2,?],f32>
}

// -----

// Two inputs whose lengths may differ are checked.
// CHECK-LABEL: func.func @two_inputs
// CHECK: its scan inputs must have one length
// CHECK: onnx.Loop
func.func @two_inputs(%arg0: !torch.vtensor<[2],f32>, %arg1: !torch.vtensor<[?,2],f32>, %arg2: !torch.vtensor<[?,2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.Scan"(%arg0, %arg1, %arg2) {torch.onnx.num_scan_inputs = 2 : si64} : (!torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>, !torch.vtensor<[?,2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>) {
  ^bb0(%arg3: !torch.vtensor<[2],f32>, %arg4: !torch.vtensor<[2],f32>, %arg5: !torch.vtensor<[2],f32>):
    %1 = torch.operator "onnx.Sum"(%arg3, %arg4, %arg5) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    %2 = torch.operator "onnx.Neg"(%1) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>
}

// -----

// A state whose rank changes is refused.
func.func @rank_changes(%arg0: !torch.vtensor<[2],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  // expected-error @below {{carried value 0 changes rank between iterations}}
  %2 = torch.operator "onnx.Scan"(%arg0, %arg1) {torch.onnx.num_scan_inputs = 1 : si64} : (!torch.vtensor<[2],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<*,f32> {
  ^bb0(%arg2: !torch.vtensor<*,f32>, %arg3: !torch.vtensor<[],f32>):
    %4 = torch.operator "onnx.Unsqueeze"(%arg2, %0) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<*,f32>
    torch.operator_terminator %4 : !torch.vtensor<*,f32>
  }
  %3 = torch.operator "onnx.Reshape"(%2, %1) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %3 : !torch.vtensor<[?],f32>
}
