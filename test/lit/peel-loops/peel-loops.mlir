// RUN: torch-mlir-fixup-opt --fixup-peel-loops --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @settles
// CHECK: onnx.Greater
// CHECK-NEXT: onnx.If
// CHECK-NEXT: torch.operator_terminator %arg1
// CHECK: %[[FIRST:.*]] = torch.operator "onnx.Add"(%arg1, %arg2)
// CHECK: %[[LEFT:.*]] = torch.operator "onnx.Sub"(%arg0,
// CHECK: "onnx.Loop"(%[[LEFT]], %{{.*}}, %[[FIRST]])
func.func @settles(%n: !torch.vtensor<[],si64>, %zero: !torch.vtensor<[],f32>, %row: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.Loop"(%n, %none, %zero) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[],f32>) -> !torch.vtensor<[?],f32> {
  ^bb0(%i: !torch.vtensor<[],si64>, %c: !torch.vtensor<[],i1>, %sum: !torch.vtensor<*,f32>):
    %1 = torch.operator "onnx.Add"(%sum, %row) : (!torch.vtensor<*,f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<*,f32>
    torch.operator_terminator %c, %1 : !torch.vtensor<[],i1>, !torch.vtensor<*,f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// Each trip adds an axis.
// CHECK-LABEL: func.func @never_settles
// CHECK-NOT: onnx.If
// CHECK: onnx.Loop
func.func @never_settles(%n: !torch.vtensor<[],si64>, %x: !torch.vtensor<[],f32>) -> !torch.vtensor<*,f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %none = torch.constant.none
  %axes = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0 = torch.operator "onnx.Loop"(%n, %none, %x) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[],f32>) -> !torch.vtensor<*,f32> {
  ^bb0(%i: !torch.vtensor<[],si64>, %c: !torch.vtensor<[],i1>, %v: !torch.vtensor<*,f32>):
    %1 = torch.operator "onnx.Unsqueeze"(%v, %axes) : (!torch.vtensor<*,f32>, !torch.vtensor<[1],si64>) -> !torch.vtensor<*,f32>
    torch.operator_terminator %c, %1 : !torch.vtensor<[],i1>, !torch.vtensor<*,f32>
  }
  return %0 : !torch.vtensor<*,f32>
}

// -----

// CHECK-LABEL: func.func @never_repeats
// CHECK: onnx.If
// CHECK-NEXT: torch.operator_terminator %arg1
// CHECK: "onnx.Neg"(%arg1)
// CHECK-NOT: onnx.Loop
func.func @never_repeats(%n: !torch.vtensor<[],si64>, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %none = torch.constant.none
  %no = torch.operator "onnx.Constant"() {torch.onnx.value = dense<false> : tensor<i1>} : () -> !torch.vtensor<[],i1>
  %0 = torch.operator "onnx.Loop"(%n, %none, %x) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  ^bb0(%i: !torch.vtensor<[],si64>, %c: !torch.vtensor<[],i1>, %v: !torch.vtensor<[?],f32>):
    %1 = torch.operator "onnx.Neg"(%v) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %no, %1 : !torch.vtensor<[],i1>, !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}
