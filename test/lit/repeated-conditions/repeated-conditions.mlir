// RUN: torch-mlir-fixup-opt --fixup-repeated-conditions --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @repeated
// CHECK: onnx.Pad
// CHECK: %[[COPY:.*]] = torch.operator "onnx.Slice"
// CHECK: "onnx.Tanh"(%[[COPY]])
func.func @repeated(%c: !torch.vtensor<[],i1>, %d: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %x : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %z : !torch.vtensor<[?],f32>
  }
  %1 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    %2 = torch.operator "onnx.Tanh"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %2 : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %0 : !torch.vtensor<[?],f32>
  }
  return %1 : !torch.vtensor<[?],f32>
}

// -----

// CHECK-LABEL: func.func @unrelated
// CHECK-NOT: onnx.Pad
// CHECK: return
func.func @unrelated(%c: !torch.vtensor<[],i1>, %d: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %x : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %z : !torch.vtensor<[?],f32>
  }
  %1 = torch.operator "onnx.If"(%d) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    %2 = torch.operator "onnx.Tanh"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %2 : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %0 : !torch.vtensor<[?],f32>
  }
  return %1 : !torch.vtensor<[?],f32>
}
