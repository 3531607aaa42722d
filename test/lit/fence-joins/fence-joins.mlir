// RUN: torch-mlir-fixup-opt --fixup-fence-joins --split-input-file %s | FileCheck %s
// RUN: torch-mlir-fixup-opt --fixup-fence-joins=strict --split-input-file %s | FileCheck %s --check-prefix=STRICT

// STRICT-NOT: fixup.fence
// STRICT: func.func @straight

// Each of two results gets a launch of its own. The inputs of the other branch need none.
// CHECK-LABEL: func.func @two_results
// CHECK: %[[IF:[0-9]+]]:3 = torch.operator "onnx.If"
// CHECK-NOT: torch.aten.where.self
// CHECK: torch.runtime.assert
// CHECK: torch.operator_terminator %arg1, %arg2,
// CHECK: "onnx.Tanh"
// CHECK: "onnx.Neg"
// CHECK-NEXT: torch.runtime.assert
// CHECK: torch.aten.slice.Tensor
// CHECK: %[[FIRST:.*]] = torch.aten.where.self
// CHECK-NEXT: torch.runtime.assert
// CHECK: torch.aten.slice.Tensor
// CHECK: %[[SECOND:.*]] = torch.aten.where.self
// CHECK-NEXT: torch.runtime.assert
// CHECK-NEXT: torch.operator_terminator %[[FIRST]], %[[SECOND]],
// CHECK: %[[NEVER:.*]] = torch.aten.gt.int %[[IF]]#2
// CHECK-NEXT: torch.prim.If %[[NEVER]] -> ()
func.func @two_results(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0:2 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) {
    torch.operator_terminator %x, %z : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    %2 = torch.operator "onnx.Neg"(%z) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1, %2 : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>
  }
  return %0#0, %0#1 : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>
}

// -----

// A lone result is the only one of its launch already.
// CHECK-LABEL: func.func @one_result
// CHECK-NOT: torch.aten.where.self
// CHECK: torch.prim.If %{{.*}} -> ()
// CHECK: return
func.func @one_result(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %x : !torch.vtensor<[?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// The loop stands behind its first test, has an allocation to hoist, and updates its buffer with no copy.
// CHECK-LABEL: func.func @while_loop
// CHECK: torch.prim.If %arg0
// CHECK: torch.prim.Loop %{{.*}}, %arg0
// CHECK: torch.aten.empty.memory_format
// CHECK: %[[UPDATED:.*]] = torch.aten.slice_scatter
// CHECK-NEXT: torch.runtime.assert
// CHECK-NOT: torch.aten.where.self
// CHECK: torch.prim.Loop.condition %{{.*}}, iter(%[[UPDATED]],
func.func @while_loop(%go: !torch.bool, %x: !torch.vtensor<[8],f32>, %piece: !torch.vtensor<[2],f32>) -> !torch.vtensor<[8],f32> {
  %most = torch.constant.int 9223372036854775807
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %eight = torch.constant.int 8
  %0:2 = torch.prim.Loop %most, %go, init(%x, %zero) {
  ^bb0(%trip: !torch.int, %buffer: !torch.vtensor<[8],f32>, %used: !torch.int):
    %end = torch.aten.add.int %used, %two : !torch.int, !torch.int -> !torch.int
    %next = torch.aten.slice_scatter %buffer, %piece, %zero, %used, %end, %one : !torch.vtensor<[8],f32>, !torch.vtensor<[2],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[8],f32>
    %more = torch.aten.lt.int %end, %eight : !torch.int, !torch.int -> !torch.bool
    torch.prim.Loop.condition %more, iter(%next, %end : !torch.vtensor<[8],f32>, !torch.int)
  } : (!torch.int, !torch.bool, !torch.vtensor<[8],f32>, !torch.int) -> (!torch.vtensor<[8],f32>, !torch.int)
  return %0#0 : !torch.vtensor<[8],f32>
}

// -----

// CHECK-LABEL: func.func @straight
// CHECK-NEXT: "onnx.Tanh"
// CHECK-NEXT: return
func.func @straight(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Tanh"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}
