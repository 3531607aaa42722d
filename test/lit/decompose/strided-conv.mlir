// RUN: torch-mlir-fixup-opt --fixup-decompose=only=strided-conv --fixup-infer-types --split-input-file %s | FileCheck %s

// One window needs no stride.
// CHECK-LABEL: func.func @one_window
// CHECK: onnx.Slice
// CHECK: onnx.Conv
// CHECK-SAME: torch.onnx.strides = [1 : si64]
func.func @one_window(%arg0: !torch.vtensor<[1,1,4],f32>, %arg1: !torch.vtensor<[1,1,3],f32>) -> !torch.vtensor<[1,1,1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Conv"(%arg0, %arg1) {torch.onnx.strides = [2 : si64]} : (!torch.vtensor<[1,1,4],f32>, !torch.vtensor<[1,1,3],f32>) -> !torch.vtensor<[1,1,1],f32>
  return %0 : !torch.vtensor<[1,1,1],f32>
}

// -----

// Two windows do.
// CHECK-LABEL: func.func @two_windows
// CHECK-NEXT: torch.onnx.strides = [2 : si64]
func.func @two_windows(%arg0: !torch.vtensor<[1,1,5],f32>, %arg1: !torch.vtensor<[1,1,3],f32>) -> !torch.vtensor<[1,1,2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Conv"(%arg0, %arg1) {torch.onnx.strides = [2 : si64]} : (!torch.vtensor<[1,1,5],f32>, !torch.vtensor<[1,1,3],f32>) -> !torch.vtensor<[1,1,2],f32>
  return %0 : !torch.vtensor<[1,1,2],f32>
}
