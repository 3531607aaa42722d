// RUN: torch-mlir-fixup-opt --fixup-widen-halves --split-input-file %s | FileCheck %s

// The square is never rounded to 16 bits.
// CHECK-LABEL: func.func @between
// CHECK: onnx.Cast
// CHECK-NEXT: onnx.Mul
// CHECK-SAME: -> !torch.vtensor<[4],f32>
// CHECK: onnx.Sqrt
// CHECK-SAME: (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
// CHECK-NEXT: onnx.Cast
// CHECK-SAME: -> !torch.vtensor<[4],f16>
func.func @between(%arg0: !torch.vtensor<[4],f16>) -> !torch.vtensor<[4],f16> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Mul"(%arg0, %arg0) : (!torch.vtensor<[4],f16>, !torch.vtensor<[4],f16>) -> !torch.vtensor<[4],f16>
  %1 = torch.operator "onnx.Sqrt"(%0) : (!torch.vtensor<[4],f16>) -> !torch.vtensor<[4],f16>
  return %1 : !torch.vtensor<[4],f16>
}

// -----

// An op that only moves elements stays narrow.
// CHECK-LABEL: func.func @moves
// CHECK-NOT: f32
func.func @moves(%arg0: !torch.vtensor<[2,3],f16>) -> !torch.vtensor<[3,2],f16> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Transpose"(%arg0) : (!torch.vtensor<[2,3],f16>) -> !torch.vtensor<[3,2],f16>
  return %0 : !torch.vtensor<[3,2],f16>
}

// -----

// The model's own Cast rounds only for an op that onnxruntime computes in float16.
// CHECK-LABEL: func.func @cast_input
// CHECK: "onnx.Sqrt"(%arg0)
// CHECK-NOT: "onnx.Round"(%arg0)
func.func @cast_input(%arg0: !torch.vtensor<[4],f32>) -> (!torch.vtensor<[4],f16>, !torch.vtensor<[4],f16>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Cast"(%arg0) {torch.onnx.to = 10 : si64} : (!torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f16>
  %1 = torch.operator "onnx.Sqrt"(%0) : (!torch.vtensor<[4],f16>) -> !torch.vtensor<[4],f16>
  %2 = torch.operator "onnx.Round"(%0) : (!torch.vtensor<[4],f16>) -> !torch.vtensor<[4],f16>
  return %1, %2 : !torch.vtensor<[4],f16>, !torch.vtensor<[4],f16>
}

// -----

// The first move rounds. The view behind it is wide, and shares its Cast with the model's own.
// CHECK-LABEL: func.func @view
// CHECK: %[[NARROW:.*]] = torch.operator "onnx.Transpose"{{.*}} -> !torch.vtensor<[3,2],f16>
// CHECK: %[[WIDE:.*]] = torch.operator "onnx.Cast"(%[[NARROW]])
// CHECK: "onnx.Transpose"(%[[WIDE]])
// CHECK-NOT: (%[[NARROW]])
func.func @view(%arg0: !torch.vtensor<[2,3],f16>) -> (!torch.vtensor<[2,3],f16>, !torch.vtensor<[3,2],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Exp"(%arg0) : (!torch.vtensor<[2,3],f16>) -> !torch.vtensor<[2,3],f16>
  %1 = torch.operator "onnx.Transpose"(%0) : (!torch.vtensor<[2,3],f16>) -> !torch.vtensor<[3,2],f16>
  %2 = torch.operator "onnx.Transpose"(%1) : (!torch.vtensor<[3,2],f16>) -> !torch.vtensor<[2,3],f16>
  %3 = torch.operator "onnx.Sqrt"(%2) : (!torch.vtensor<[2,3],f16>) -> !torch.vtensor<[2,3],f16>
  %4 = torch.operator "onnx.Cast"(%1) {torch.onnx.to = 1 : si64} : (!torch.vtensor<[3,2],f16>) -> !torch.vtensor<[3,2],f32>
  return %3, %4 : !torch.vtensor<[2,3],f16>, !torch.vtensor<[3,2],f32>
}
