// RUN: torch-mlir-fixup-opt --fixup-fewer-waits --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @checks
// CHECK: "onnx.Less"
// CHECK: torch.aten.Bool.Tensor
// CHECK-NEXT: torch.runtime.assert %{{.*}}, "first"
// CHECK-NEXT: torch.runtime.assert %{{.*}}, "second"
// CHECK-NEXT: "onnx.Div"
func.func @checks(%c: !torch.vtensor<[],i1>, %n: !torch.vtensor<[],si64>, %m: !torch.vtensor<[],si64>) -> !torch.vtensor<[],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.aten.Bool.Tensor %c : !torch.vtensor<[],i1> -> !torch.bool
  torch.runtime.assert %0, "first"
  %1 = torch.operator "onnx.Less"(%n, %m) : (!torch.vtensor<[],si64>, !torch.vtensor<[],si64>) -> !torch.vtensor<[],i1>
  %2 = torch.aten.Bool.Tensor %1 : !torch.vtensor<[],i1> -> !torch.bool
  torch.runtime.assert %2, "second"
  %3 = torch.operator "onnx.Div"(%n, %m) : (!torch.vtensor<[],si64>, !torch.vtensor<[],si64>) -> !torch.vtensor<[],si64>
  return %3 : !torch.vtensor<[],si64>
}

// -----

// CHECK-LABEL: func.func @sizes_that_may_not_fit
// CHECK: torch.runtime.assert
// CHECK-NEXT: "onnx.Add"
func.func @sizes_that_may_not_fit(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.aten.Bool.Tensor %c : !torch.vtensor<[],i1> -> !torch.bool
  torch.runtime.assert %0, "they fit"
  %1 = torch.operator "onnx.Add"(%x, %z) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}

// -----

// CHECK-LABEL: func.func @picks_a_flag
// CHECK-NEXT: %[[PICKED:.*]] = torch.operator "onnx.Where"(%arg0, %arg1, %arg2)
// CHECK-NEXT: return %[[PICKED]]
func.func @picks_a_flag(%c: !torch.vtensor<[],i1>, %p: !torch.vtensor<[],i1>, %q: !torch.vtensor<[],i1>) -> !torch.vtensor<[],i1> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1> {
    torch.operator_terminator %q : !torch.vtensor<[],i1>
  }, {
    torch.operator_terminator %p : !torch.vtensor<[],i1>
  }
  return %0 : !torch.vtensor<[],i1>
}

// -----

// CHECK-LABEL: func.func @computes_a_flag
// CHECK-NEXT: "onnx.If"
func.func @computes_a_flag(%c: !torch.vtensor<[],i1>, %p: !torch.vtensor<[],i1>) -> !torch.vtensor<[],i1> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1> {
    torch.operator_terminator %p : !torch.vtensor<[],i1>
  }, {
    %1 = torch.operator "onnx.Not"(%p) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    torch.operator_terminator %1 : !torch.vtensor<[],i1>
  }
  return %0 : !torch.vtensor<[],i1>
}
