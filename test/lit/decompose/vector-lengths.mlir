// RUN: torch-mlir-fixup-opt --fixup-decompose=only=vector-lengths --fixup-infer-types --split-input-file %s | FileCheck %s

// Tile has one repeat for each axis.
// CHECK-LABEL: func.func @tile
// CHECK: operand 1 must have 2 elements
// CHECK: onnx.Tile
// CHECK-SAME: !torch.vtensor<[2],si64>
func.func @tile(%arg0: !torch.vtensor<[2,3],f32>, %arg1: !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Tile"(%arg0, %arg1) : (!torch.vtensor<[2,3],f32>, !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,?],f32>
  return %0 : !torch.vtensor<[?,?],f32>
}

// -----

// Bounds of any length are padded to all axes, which needs no check.
// CHECK-LABEL: func.func @slice
// CHECK-NOT: assert
// CHECK: onnx.Slice
// CHECK-SAME: !torch.vtensor<[2],si64>, !torch.vtensor<[2],si64>
func.func @slice(%arg0: !torch.vtensor<[2,3],f32>, %arg1: !torch.vtensor<[?],si64>, %arg2: !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Slice"(%arg0, %arg1, %arg2) : (!torch.vtensor<[2,3],f32>, !torch.vtensor<[?],si64>, !torch.vtensor<[?],si64>) -> !torch.vtensor<[?,?],f32>
  return %0 : !torch.vtensor<[?,?],f32>
}

// -----

// A static length is left alone.
// CHECK-LABEL: func.func @static
// CHECK-NEXT: onnx.Tile
func.func @static(%arg0: !torch.vtensor<[2,3],f32>, %arg1: !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Tile"(%arg0, %arg1) : (!torch.vtensor<[2,3],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %0 : !torch.vtensor<[?,?],f32>
}
