// RUN: torch-mlir-fixup-opt --fixup-decompose %s | FileCheck %s

// CHECK-LABEL: func.func @fires
// CHECK: torch.aten.index_select
func.func @fires(%a: !torch.vtensor<[?],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%a, %b) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: func.func @declines
// CHECK-NEXT: onnx.Add
func.func @declines(%a: !torch.vtensor<[?],f32>, %b: !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%a, %b) : (!torch.vtensor<[?],f32>, !torch.vtensor<[1],f32>) -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}
