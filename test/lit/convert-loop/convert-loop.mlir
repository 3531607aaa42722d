// RUN: torch-mlir-fixup-opt --fixup-convert-loop --split-input-file --verify-diagnostics %s | FileCheck %s

// A loop that never stops early is counted.
// CHECK-LABEL: func.func @counted
// CHECK: %[[TRIPS:.*]] = torch.aten.item %arg0
// CHECK: torch.prim.Loop %[[TRIPS]], %true
// CHECK: torch.prim.Loop.condition %true
func.func @counted(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Loop"(%arg0, %none, %arg1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  ^bb0(%arg2: !torch.vtensor<[],si64>, %arg3: !torch.vtensor<[],i1>, %arg4: !torch.vtensor<[2],f32>):
    %1 = torch.operator "onnx.Identity"(%arg3) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %2 = torch.operator "onnx.Add"(%arg4, %arg4) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>
  }
  return %0 : !torch.vtensor<[2],f32>
}

// -----

// One with a break is a while loop with a counter of its own, carried last.
// CHECK-LABEL: func.func @breaks
// CHECK: torch.aten.logical_not
// CHECK: torch.prim.Loop %int9223372036854775807
// CHECK: torch.aten.lt.int
// CHECK: torch.prim.Loop.condition
// CHECK-SAME: !torch.vtensor<[2],f32>, !torch.int)
func.func @breaks(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[],i1>, %arg2: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<9.000000e+00> : tensor<f32>} : () -> !torch.vtensor<[],f32>
  %1 = torch.operator "onnx.Loop"(%arg0, %arg1, %arg2) : (!torch.vtensor<[],si64>, !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  ^bb0(%arg3: !torch.vtensor<[],si64>, %arg4: !torch.vtensor<[],i1>, %arg5: !torch.vtensor<[2],f32>):
    %2 = torch.operator "onnx.Add"(%arg5, %arg5) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    %3 = torch.operator "onnx.ReduceMax"(%2) {torch.onnx.keepdims = 0 : si64} : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[],f32>
    %4 = torch.operator "onnx.Less"(%3, %0) : (!torch.vtensor<[],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[],i1>
    torch.operator_terminator %4, %2 : !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>
  }
  return %1 : !torch.vtensor<[2],f32>
}

// -----

// A scan output is written into a buffer that doubles.
// CHECK-LABEL: func.func @scan_output
// CHECK: dense<> : tensor<0xf32>
// CHECK: torch.prim.Loop
// CHECK-NOT: aten.cat
// CHECK: torch.aten.slice_scatter
// CHECK: torch.aten.view
// CHECK-SAME: -> !torch.vtensor<[?,2],f32>
func.func @scan_output(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0:2 = torch.operator "onnx.Loop"(%arg0, %none, %arg1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>) {
  ^bb0(%arg2: !torch.vtensor<[],si64>, %arg3: !torch.vtensor<[],i1>, %arg4: !torch.vtensor<[2],f32>):
    %1 = torch.operator "onnx.Identity"(%arg3) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %2 = torch.operator "onnx.Add"(%arg4, %arg4) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    %3 = torch.operator "onnx.Neg"(%arg4) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
    torch.operator_terminator %1, %2, %3 : !torch.vtensor<[],i1>, !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[2],f32>, !torch.vtensor<[?,2],f32>
}

// -----

// A carried tensor that grows is dynamic from the start.
// CHECK-LABEL: func.func @grows
// CHECK: torch.vtensor<[2],f32> to !torch.vtensor<[?],f32>
// CHECK: torch.prim.Loop
func.func @grows(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Loop"(%arg0, %none, %arg1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<[?],f32> {
  ^bb0(%arg2: !torch.vtensor<[],si64>, %arg3: !torch.vtensor<[],i1>, %arg4: !torch.vtensor<[?],f32>):
    %1 = torch.operator "onnx.Identity"(%arg3) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %2 = torch.operator "onnx.Concat"(%arg4, %arg4) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[],i1>, !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// A rank that changes is refused.
func.func @rank_changes(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<-1> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  // expected-error @below {{carried value 0 changes rank between iterations}}
  %2 = torch.operator "onnx.Loop"(%arg0, %none, %arg1) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[2],f32>) -> !torch.vtensor<*,f32> {
  ^bb0(%arg2: !torch.vtensor<[],si64>, %arg3: !torch.vtensor<[],i1>, %arg4: !torch.vtensor<*,f32>):
    %4 = torch.operator "onnx.Identity"(%arg3) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %5 = torch.operator "onnx.Unsqueeze"(%arg4, %0) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<*,f32>
    torch.operator_terminator %4, %5 : !torch.vtensor<[],i1>, !torch.vtensor<*,f32>
  }
  %3 = torch.operator "onnx.Reshape"(%2, %1) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  return %3 : !torch.vtensor<[?],f32>
}
