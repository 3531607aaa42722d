// RUN: torch-mlir-fixup-opt --fixup-lower-sequences --split-input-file %s | FileCheck %s

// A sequence that a loop appends to becomes a growing vector. Stacking an empty one still fails.
// CHECK-LABEL: func.func @appended
// CHECK-NOT: torch.list
// CHECK: onnx.Loop
// CHECK: onnx.Concat
// CHECK-NOT: torch.list
// CHECK: its sequence must not be empty
// CHECK-NOT: torch.list
func.func @appended(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[?,2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %none = torch.constant.none
  %0 = torch.operator "onnx.SequenceEmpty"() : () -> !torch.vtensor
  %1 = torch.operator "onnx.Loop"(%arg0, %none, %0) : (!torch.vtensor<[],si64>, !torch.none, !torch.vtensor) -> !torch.list<vtensor<[2],f32>> {
  ^bb0(%arg2: !torch.vtensor<[],si64>, %arg3: !torch.vtensor<[],i1>, %arg4: !torch.list<vtensor<[2],f32>>):
    %3 = torch.operator "onnx.Identity"(%arg3) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],i1>
    %4 = torch.operator "onnx.SequenceInsert"(%arg4, %arg1) : (!torch.list<vtensor<[2],f32>>, !torch.vtensor<[2],f32>) -> !torch.list<vtensor<[2],f32>>
    torch.operator_terminator %3, %4 : !torch.vtensor<[],i1>, !torch.list<vtensor<[2],f32>>
  }
  %2 = torch.operator "onnx.ConcatFromSequence"(%1) {torch.onnx.axis = 0 : si64, torch.onnx.new_axis = 1 : si64} : (!torch.list<vtensor<[2],f32>>) -> !torch.vtensor<[?,2],f32>
  return %2 : !torch.vtensor<[?,2],f32>
}

// -----

// An optional becomes a flag.
// CHECK-LABEL: func.func @optional
// CHECK-NOT: Optional
// CHECK: onnx.If
// CHECK-SAME: !torch.vtensor<[],i1>
// CHECK-NOT: Optional
func.func @optional(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[2],f32>) -> !torch.vtensor<[],i1> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.optional<vtensor<[2],f32>> {
    %2 = torch.operator "onnx.Optional"() {torch.onnx.type = !torch.vtensor<[2],f32>} : () -> !torch.vtensor
    torch.operator_terminator %2 : !torch.vtensor
  }, {
    %2 = torch.operator "onnx.Optional"(%arg1) : (!torch.vtensor<[2],f32>) -> !torch.optional<vtensor<[2],f32>>
    torch.operator_terminator %2 : !torch.optional<vtensor<[2],f32>>
  }
  %1 = torch.operator "onnx.OptionalHasElement"(%0) : (!torch.optional<vtensor<[2],f32>>) -> !torch.vtensor<[],i1>
  return %1 : !torch.vtensor<[],i1>
}

// -----

// A sequence that leaves the model stays one.
// CHECK-LABEL: func.func @returned
// CHECK: onnx.SequenceConstruct
func.func @returned(%arg0: !torch.vtensor<[2],f32>) -> !torch.list<vtensor<[2],f32>> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.SequenceConstruct"(%arg0, %arg0) : (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) -> !torch.list<vtensor<[2],f32>>
  return %0 : !torch.list<vtensor<[2],f32>>
}
