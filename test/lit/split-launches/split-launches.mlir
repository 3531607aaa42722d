// RUN: torch-mlir-fixup-opt --fixup-split-launches --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @two_batch_axes
// CHECK: %[[PRODUCT:.*]] = torch.operator "onnx.MatMul"
// CHECK: torch.aten.size.int %arg0
// CHECK: torch.aten.size.int %[[PRODUCT]]
// CHECK: torch.runtime.assert
// CHECK-NEXT: "onnx.Reshape"
func.func @two_batch_axes(%x: !torch.vtensor<[?,2,3,3],f32>, %sizes: !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%x, %x) : (!torch.vtensor<[?,2,3,3],f32>, !torch.vtensor<[?,2,3,3],f32>) -> !torch.vtensor<[?,2,3,3],f32>
  %1 = torch.operator "onnx.Reshape"(%0, %sizes) : (!torch.vtensor<[?,2,3,3],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %1 : !torch.vtensor<[?,?],f32>
}

// -----

// CHECK-LABEL: func.func @one_batch_axis
// CHECK-NOT: torch.runtime.assert
// CHECK: return
func.func @one_batch_axis(%x: !torch.vtensor<[?,3,3],f32>, %sizes: !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%x, %x) : (!torch.vtensor<[?,3,3],f32>, !torch.vtensor<[?,3,3],f32>) -> !torch.vtensor<[?,3,3],f32>
  %1 = torch.operator "onnx.Reshape"(%0, %sizes) : (!torch.vtensor<[?,3,3],f32>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?,?],f32>
  return %1 : !torch.vtensor<[?,?],f32>
}
