// RUN: torch-mlir-fixup-opt --fixup-decompose %s | FileCheck %s

// The positions are checked before the tables are read.
// CHECK-LABEL: func.func @rotary
// CHECK: torch.runtime.assert {{.*}}its positions must lie within its rotary tables
// CHECK: onnx.Gather
// CHECK-NOT: "onnx.RotaryEmbedding"
func.func @rotary(%x: !torch.vtensor<[1,3,4],f32>, %at: !torch.vtensor<[1,3],si64>, %table: !torch.vtensor<[9,2],f32>) -> !torch.vtensor<[1,3,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.RotaryEmbedding"(%x, %at, %table, %table) : (!torch.vtensor<[1,3,4],f32>, !torch.vtensor<[1,3],si64>, !torch.vtensor<[9,2],f32>, !torch.vtensor<[9,2],f32>) -> !torch.vtensor<[1,3,4],f32>
  return %0 : !torch.vtensor<[1,3,4],f32>
}

// Static sizes need no check, and the choice of experts no sort or branch.
// CHECK-LABEL: func.func @experts
// CHECK-NOT: {{torch.runtime.assert|onnx.TopK|onnx.If}}
// CHECK: onnx.Softmax
// CHECK: onnx.MatMul
// CHECK: onnx.Relu
// CHECK: onnx.MatMul
// CHECK: return
func.func @experts(%x: !torch.vtensor<[3,4],f32>, %logits: !torch.vtensor<[3,2],f32>, %w: !torch.vtensor<[2,4,4],f32>) -> !torch.vtensor<[3,4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.MoE"(%x, %logits, %w, %none, %w) : (!torch.vtensor<[3,4],f32>, !torch.vtensor<[3,2],f32>, !torch.vtensor<[2,4,4],f32>, !torch.none, !torch.vtensor<[2,4,4],f32>) -> !torch.vtensor<[3,4],f32>
  return %0 : !torch.vtensor<[3,4],f32>
}

// CHECK-LABEL: func.func @declines
// CHECK-NEXT: onnx.MatMulBnb4
func.func @declines(%a: !torch.vtensor<[1,2],f32>, %b: !torch.vtensor<[16],ui8>, %scales: !torch.vtensor<[2],f32>) -> !torch.vtensor<[1,16],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMulBnb4"(%a, %b, %scales) {torch.onnx.K = 16 : si64, torch.onnx.N = 2 : si64, torch.onnx.block_size = 16 : si64, torch.onnx.quant_type = 1 : si64, torch.onnx.transB = 0 : si64} : (!torch.vtensor<[1,2],f32>, !torch.vtensor<[16],ui8>, !torch.vtensor<[2],f32>) -> !torch.vtensor<[1,16],f32>
  return %0 : !torch.vtensor<[1,16],f32>
}
