// RUN: torch-mlir-fixup-opt --fixup-copy-at-borders --split-input-file %s | FileCheck %s

// Each branch makes its own tensor, so only the result sees the write.
// CHECK-LABEL: func.func @fresh
// CHECK: %[[VALUE:.*]] = torch.prim.If %arg0 -> (!torch.vtensor<[2],f32>)
// CHECK: %[[COPY:.*]] = torch.copy.to_tensor %[[VALUE]]
// CHECK-NEXT: torch.aten.relu_ %[[COPY]]
func.func @fresh(%c: !torch.bool, %x: !torch.tensor<[2],f32>) -> !torch.tensor<[2],f32> {
  %y = torch.prim.If %c -> (!torch.tensor<[2],f32>) {
    %a = torch.aten.tanh %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.If.yield %a : !torch.tensor<[2],f32>
  } else {
    %b = torch.aten.neg %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.If.yield %b : !torch.tensor<[2],f32>
  }
  %same = torch.aten.relu_ %y : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  return %y : !torch.tensor<[2],f32>
}

// -----

// The write may reach %a, which is read later.
// CHECK-LABEL: func.func @shared
// CHECK: torch.prim.If %arg0 -> (!torch.tensor<[2],f32>)
func.func @shared(%c: !torch.bool, %x: !torch.tensor<[2],f32>) -> !torch.tensor<[2],f32> {
  %a = torch.aten.tanh %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  %y = torch.prim.If %c -> (!torch.tensor<[2],f32>) {
    torch.prim.If.yield %a : !torch.tensor<[2],f32>
  } else {
    %b = torch.aten.neg %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.If.yield %b : !torch.tensor<[2],f32>
  }
  %same = torch.aten.relu_ %y : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  return %a : !torch.tensor<[2],f32>
}

// -----

// The first trip writes to %start, which is read after the loop.
// CHECK-LABEL: func.func @start_lives_on
// CHECK: } : (!torch.int, !torch.bool, !torch.tensor<[2],f32>) -> !torch.tensor<[2],f32>
func.func @start_lives_on(%n: !torch.int, %x: !torch.tensor<[2],f32>) -> (!torch.tensor<[2],f32>, !torch.tensor<[2],f32>) {
  %true = torch.constant.bool true
  %start = torch.aten.neg %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  %y = torch.prim.Loop %n, %true, init(%start) {
  ^bb0(%i: !torch.int, %state: !torch.tensor<[2],f32>):
    %same = torch.aten.relu_ %state : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    %next = torch.aten.tanh %state : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.Loop.condition %true, iter(%next : !torch.tensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.tensor<[2],f32>) -> !torch.tensor<[2],f32>
  return %y, %start : !torch.tensor<[2],f32>, !torch.tensor<[2],f32>
}
