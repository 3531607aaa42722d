// RUN: torch-mlir-fixup-opt --fixup-decompose=only=dynamic-broadcast --fixup-infer-types --split-input-file %s | FileCheck %s

// Either size may be 1.
// CHECK-LABEL: func.func @two_sizes
// CHECK: its operands do not broadcast
// CHECK: torch.aten.index_select %arg0
// CHECK: torch.aten.index_select %arg1
// CHECK-NEXT: onnx.Add
func.func @two_sizes(%arg0: !torch.vtensor<[?],f32>, %arg1: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%arg0, %arg1) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// Expand stretches a dynamic size too.
// CHECK-LABEL: func.func @expand
// CHECK: torch.aten.index_select %arg0
// CHECK: torch.aten.broadcast_to
func.func @expand(%arg0: !torch.vtensor<[?],f32>, %arg1: !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Expand"(%arg0, %arg1) : (!torch.vtensor<[?],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %0 : !torch.vtensor<[?,?],f32>
}

// -----

// Sizes that are known to be equal need nothing.
// CHECK-LABEL: func.func @equal_sizes
// CHECK-NEXT: onnx.Tanh
// CHECK-NEXT: onnx.Add
func.func @equal_sizes(%arg0: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Tanh"(%arg0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  %1 = torch.operator "onnx.Add"(%arg0, %0) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}
