// RUN: torch-mlir-fixup-opt --fixup-convert-if --fixup-bounded-sizes --split-input-file %s | FileCheck %s

// The product of two sizes might overflow, so each result crosses flat, with its sizes.
// CHECK-LABEL: func.func @two_sizes
// CHECK: torch.prim.If
// CHECK-SAME: -> (!torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.vtensor<[?],f32>, !torch.int, !torch.int)
// CHECK: torch.runtime.assert {{.*}} under 2^48 elements
// CHECK: torch.aten.slice.Tensor
// CHECK: torch.aten.view
// CHECK-SAME: -> !torch.vtensor<[?,?],f32>
func.func @two_sizes(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,?],f32>) -> (!torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> (!torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>) {
    %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    %2 = torch.operator "onnx.Abs"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    %2 = torch.operator "onnx.Sin"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>
}

// -----

// Rows of 64 bytes are aligned already.
// CHECK-LABEL: func.func @aligned
// CHECK-NOT: torch.aten.slice
func.func @aligned(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,?,16],f32>) -> (!torch.vtensor<[?,?,16],f32>, !torch.vtensor<[?,?,16],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> (!torch.vtensor<[?,?,16],f32>, !torch.vtensor<[?,?,16],f32>) {
    %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,?,16],f32>) -> !torch.vtensor<[?,?,16],f32>
    %2 = torch.operator "onnx.Abs"(%arg1) : (!torch.vtensor<[?,?,16],f32>) -> !torch.vtensor<[?,?,16],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,?,16],f32>, !torch.vtensor<[?,?,16],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?,?,16],f32>) -> !torch.vtensor<[?,?,16],f32>
    %2 = torch.operator "onnx.Sin"(%arg1) : (!torch.vtensor<[?,?,16],f32>) -> !torch.vtensor<[?,?,16],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,?,16],f32>, !torch.vtensor<[?,?,16],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[?,?,16],f32>, !torch.vtensor<[?,?,16],f32>
}

// -----

// IREE knows a bound for one size of an input.
// CHECK-LABEL: func.func @one_size
// CHECK-NOT: torch.aten.slice
func.func @one_size(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,3],f32>) -> (!torch.vtensor<[?,3],f32>, !torch.vtensor<[?,3],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> (!torch.vtensor<[?,3],f32>, !torch.vtensor<[?,3],f32>) {
    %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    %2 = torch.operator "onnx.Abs"(%arg1) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,3],f32>, !torch.vtensor<[?,3],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    %2 = torch.operator "onnx.Sin"(%arg1) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?,3],f32>, !torch.vtensor<[?,3],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[?,3],f32>, !torch.vtensor<[?,3],f32>
}

// -----

// The vector may lie behind the matrix, which is still needed.
// CHECK-LABEL: func.func @behind
// CHECK: %[[VECTOR:.*]] = torch.operator "onnx.Abs"
// CHECK: torch.prim.If
// CHECK: torch.aten.slice.Tensor %[[VECTOR]]
func.func @behind(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,?],f32>, %arg2: !torch.vtensor<[?],f32>) -> (!torch.vtensor<[?,?],f32>, !torch.vtensor<[?],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
  %1 = torch.operator "onnx.Abs"(%arg2) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  %2 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %arg2 : !torch.vtensor<[?],f32>
  }
  return %0, %2 : !torch.vtensor<[?,?],f32>, !torch.vtensor<[?],f32>
}

// -----

// A single result shares its buffer with nothing.
// CHECK-LABEL: func.func @alone
// CHECK-NOT: torch.aten.slice
func.func @alone(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%arg0) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?,?],f32> {
    %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?,?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?,?],f32>
  }
  return %0 : !torch.vtensor<[?,?],f32>
}
