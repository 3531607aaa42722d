// RUN: torch-mlir-fixup-opt --fixup-keyed-noise --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @seeded
// CHECK: "onnx.RandomUniform"()
// CHECK-NOT: onnx.Random
// CHECK: onnx.Cos
func.func @seeded(%arg0: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.RandomNormalLike"(%arg0) {torch.onnx.seed = 1.0 : f32} : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  return %0 : !torch.vtensor<[4],f32>
}

// -----

// torch-mlir lowers a draw that has no seed, and that no region holds.
// CHECK-LABEL: func.func @plain
// CHECK-NEXT: onnx.RandomNormalLike
// CHECK-NEXT: return
func.func @plain(%arg0: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.RandomNormalLike"(%arg0) : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  return %0 : !torch.vtensor<[4],f32>
}
