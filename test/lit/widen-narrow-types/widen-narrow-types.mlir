// RUN: torch-mlir-fixup-opt --onnx-fixup-pipeline %s | FileCheck %s
// RUN: torch-mlir-fixup-opt --fixup-widen-narrow-types %s | FileCheck %s --check-prefix=ALONE

// CHECK-LABEL: func.func @there_and_back
// CHECK-NOT: si4
// CHECK: onnx.Mod
// CHECK-NOT: si4
// CHECK: return

// A Cast whose rounding is not written out must stay.
// ALONE: onnx.Cast{{.*}} -> !torch.vtensor<[?],si4>
func.func @there_and_back(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.operator "onnx.Cast"(%x) {torch.onnx.to = 22 : si64} : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],si4>
  %1 = torch.operator "onnx.Cast"(%0) {torch.onnx.to = 1 : si64} : (!torch.vtensor<[?],si4>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}
