// RUN: torch-mlir-fixup-opt --fixup-expand-sequence-map --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @any_length
// CHECK: onnx.SequenceEmpty
// CHECK: onnx.SequenceLength
// CHECK: onnx.Loop
// CHECK: onnx.SequenceAt
// CHECK-NEXT: onnx.Tanh
// CHECK-NEXT: onnx.SequenceInsert
func.func @any_length(%s: !torch.list<vtensor<[?],f32>>) -> !torch.list<vtensor<[?],f32>> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %0 = torch.operator "onnx.SequenceMap"(%s) : (!torch.list<vtensor<[?],f32>>) -> !torch.list<vtensor<[?],f32>> {
  ^bb0(%v: !torch.vtensor<[?],f32>):
    %1 = torch.operator "onnx.Tanh"(%v) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.list<vtensor<[?],f32>>
}

// -----

// CHECK-LABEL: func.func @listed
// CHECK-NOT: onnx.Loop
// CHECK: onnx.Tanh
// CHECK: onnx.Tanh
// CHECK-NEXT: onnx.SequenceConstruct
func.func @listed(%a: !torch.vtensor<[?],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.list<vtensor<[?],f32>> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %s = torch.operator "onnx.SequenceConstruct"(%a, %b) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.list<vtensor<[?],f32>>
  %0 = torch.operator "onnx.SequenceMap"(%s) : (!torch.list<vtensor<[?],f32>>) -> !torch.list<vtensor<[?],f32>> {
  ^bb0(%v: !torch.vtensor<[?],f32>):
    %1 = torch.operator "onnx.Tanh"(%v) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.list<vtensor<[?],f32>>
}
