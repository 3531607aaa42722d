// RUN: torch-mlir-fixup-opt --fixup-evaluate-loops --split-input-file %s | FileCheck %s

// Known trips over a known value leave a constant.
// CHECK-LABEL: func.func @known
// CHECK-NOT: onnx.Loop
// CHECK: dense<8.000000e+00>
func.func @known() -> !torch.vtensor<[1],f32> attributes {fixup.inputs = [], torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<3> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1.000000e+00> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
  %2 = torch.operator "onnx.Loop"(%0, %none, %1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32> {
  ^bb0(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[],i1>, %arg2: !torch.vtensor<[1],f32>):
    %3 = torch.operator "onnx.Identity"(%arg1) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %4 = torch.operator "onnx.Add"(%arg2, %arg2) : (!torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    torch.operator_terminator %3, %4 : !torch.vtensor<[],i1>, !torch.vtensor<[1],f32>
  }
  return %2 : !torch.vtensor<[1],f32>
}

// -----

// A loop of no trips gives its initial values.
// CHECK-LABEL: func.func @no_trips
// CHECK-NEXT: return %arg0
func.func @no_trips(%arg0: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %1 = torch.operator "onnx.Loop"(%0, %none, %arg0) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  ^bb0(%arg1: !torch.vtensor<[],si64>, %arg2: !torch.vtensor<[],i1>, %arg3: !torch.vtensor<[2],f32>):
    %2 = torch.operator "onnx.Identity"(%arg2) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %3 = torch.operator "onnx.Add"(%arg3, %arg3) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %2, %3 : !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>
  }
  return %1 : !torch.vtensor<[2],f32>
}

// -----

// Run-time data stays in a loop.
// CHECK-LABEL: func.func @data
// CHECK: onnx.Loop
func.func @data(%arg0: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<3> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %1 = torch.operator "onnx.Loop"(%0, %none, %arg0) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  ^bb0(%arg1: !torch.vtensor<[],si64>, %arg2: !torch.vtensor<[],i1>, %arg3: !torch.vtensor<[2],f32>):
    %2 = torch.operator "onnx.Identity"(%arg2) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %3 = torch.operator "onnx.Add"(%arg3, %arg3) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %2, %3 : !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>
  }
  return %1 : !torch.vtensor<[2],f32>
}

// -----

// So do trips past the budget.
// CHECK-LABEL: func.func @too_many_trips
// CHECK: onnx.Loop
func.func @too_many_trips() -> !torch.vtensor<[1],f32> attributes {fixup.inputs = [], torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1000000000000000000> : tensor<si64>} : () -> !torch.vtensor<[],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1.000000e+00> : tensor<1xf32>} : () -> !torch.vtensor<[1],f32>
  %2 = torch.operator "onnx.Loop"(%0, %none, %1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32> {
  ^bb0(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[],i1>, %arg2: !torch.vtensor<[1],f32>):
    %3 = torch.operator "onnx.Identity"(%arg1) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %4 = torch.operator "onnx.Add"(%arg2, %arg2) : (!torch.vtensor<[1],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[1],f32>
    torch.operator_terminator %3, %4 : !torch.vtensor<[],i1>, !torch.vtensor<[1],f32>
  }
  return %2 : !torch.vtensor<[1],f32>
}
