// RUN: torch-mlir-fixup-opt --fixup-safe-loops --split-input-file %s | FileCheck %s

// With a true start, torch-mlir would ignore the body's condition.
// CHECK-LABEL: func.func @breaks
// CHECK: torch.aten.logical_not
// CHECK: torch.prim.Loop %int9223372036854775807
// CHECK: torch.aten.lt.int %{{.*}}, %arg0
func.func @breaks(%n: !torch.int, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %true = torch.constant.bool true
  %y = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %go, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// With a run-time start, it would ignore the trip count.
// CHECK-LABEL: func.func @may_not_start
// CHECK: %[[TRIPS:.*]] = torch.aten.mul.int %arg0
// CHECK: torch.prim.Loop %[[TRIPS]], %true
func.func @may_not_start(%n: !torch.int, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %true = torch.constant.bool true
  %y = torch.prim.Loop %n, %go, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %true, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// A plain counted loop is safe.
// CHECK-LABEL: func.func @counted
// CHECK-NEXT: torch.constant.bool true
// CHECK-NEXT: torch.prim.Loop %arg0, %true
func.func @counted(%n: !torch.int, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %true = torch.constant.bool true
  %y = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %true, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// IREE would learn a dynamic size too late in a counted loop.
// CHECK-LABEL: func.func @dynamic_size
// CHECK: torch.prim.Loop %int9223372036854775807
// CHECK: torch.aten.lt.int %{{.*}}, %arg0
func.func @dynamic_size(%n: !torch.int, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %true = torch.constant.bool true
  %y = torch.prim.Loop %n, %true, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[?],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
    torch.prim.Loop.condition %true, iter(%w : !torch.vtensor<[?],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// -----

// A loop with no limit gets a counter too, so that a scalar is carried last.
// CHECK-LABEL: func.func @unbounded
// CHECK: torch.prim.Loop.condition {{.*}} : !torch.vtensor<[2],f32>, !torch.int)
func.func @unbounded(%go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %max = torch.constant.int 9223372036854775807
  %y = torch.prim.Loop %max, %go, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %go, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
