// RUN: torch-mlir-fixup-opt --fixup-flatten --split-input-file %s | FileCheck %s

// Cheap and safe branches become a select.
// CHECK-LABEL: func.func @select
// CHECK-NOT: torch.prim.If
// CHECK: torch.aten.where.self %arg0
func.func @select(%flag: !torch.vtensor<[],i1>, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[2],f32>) {
    %a = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.If.yield %a : !torch.vtensor<[2],f32>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2],f32>
  }
  return %y : !torch.vtensor<[2],f32>
}

// -----

// An integer division may trap.
// CHECK-LABEL: func.func @divides
// CHECK: torch.prim.If
func.func @divides(%flag: !torch.vtensor<[],i1>, %x: !torch.vtensor<[2],si64>) -> !torch.vtensor<[2],si64> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[2],si64>) {
    %a = torch.aten.floor_divide %x, %x : !torch.vtensor<[2],si64>, !torch.vtensor<[2],si64> -> !torch.vtensor<[2],si64>
    torch.prim.If.yield %a : !torch.vtensor<[2],si64>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2],si64>
  }
  return %y : !torch.vtensor<[2],si64>
}

// -----

// An index may be out of range.
// CHECK-LABEL: func.func @indexes
// CHECK: torch.prim.If
func.func @indexes(%flag: !torch.vtensor<[],i1>, %x: !torch.vtensor<[2],si64>) -> !torch.vtensor<[2],si64> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[2],si64>) {
    %zero = torch.constant.int 0
    %a = torch.aten.index_select %x, %zero, %x : !torch.vtensor<[2],si64>, !torch.int, !torch.vtensor<[2],si64> -> !torch.vtensor<[2],si64>
    torch.prim.If.yield %a : !torch.vtensor<[2],si64>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2],si64>
  }
  return %y : !torch.vtensor<[2],si64>
}

// -----

// A check must not run on the other path.
// CHECK-LABEL: func.func @asserts
// CHECK: torch.prim.If
func.func @asserts(%flag: !torch.vtensor<[],i1>, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[2],f32>) {
    torch.runtime.assert %go, "checked"
    %a = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.If.yield %a : !torch.vtensor<[2],f32>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2],f32>
  }
  return %y : !torch.vtensor<[2],f32>
}

// -----

// A matrix product is not cheap.
// CHECK-LABEL: func.func @costly
// CHECK: torch.prim.If
func.func @costly(%flag: !torch.vtensor<[],i1>, %x: !torch.vtensor<[2,2],f32>) -> !torch.vtensor<[2,2],f32> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[2,2],f32>) {
    %a = torch.aten.mm %x, %x : !torch.vtensor<[2,2],f32>, !torch.vtensor<[2,2],f32> -> !torch.vtensor<[2,2],f32>
    torch.prim.If.yield %a : !torch.vtensor<[2,2],f32>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2,2],f32>
  }
  return %y : !torch.vtensor<[2,2],f32>
}

// -----

// Dynamic sizes may differ.
// CHECK-LABEL: func.func @dynamic
// CHECK: torch.prim.If
func.func @dynamic(%flag: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %c = torch.aten.Bool.Tensor %flag : !torch.vtensor<[],i1> -> !torch.bool
  %y = torch.prim.If %c -> (!torch.vtensor<[?],f32>) {
    %a = torch.aten.tanh %x : !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
    torch.prim.If.yield %a : !torch.vtensor<[?],f32>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[?],f32>
  }
  return %y : !torch.vtensor<[?],f32>
}

// -----

// Two trips are unrolled.
// CHECK-LABEL: func.func @short
// CHECK-NOT: torch.prim.Loop
// CHECK: torch.aten.tanh
// CHECK: torch.aten.tanh
// CHECK-NEXT: return
func.func @short(%n: !torch.int, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %true = torch.constant.bool true
  %two = torch.constant.int 2
  %y = torch.prim.Loop %two, %true, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %true, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// A hundred are not.
// CHECK-LABEL: func.func @long
// CHECK: torch.prim.Loop
func.func @long(%n: !torch.int, %go: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %true = torch.constant.bool true
  %many = torch.constant.int 100
  %y = torch.prim.Loop %many, %true, init(%x) {
  ^bb0(%i: !torch.int, %v: !torch.vtensor<[2],f32>):
    %w = torch.aten.tanh %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.Loop.condition %true, iter(%w : !torch.vtensor<[2],f32>)
  } : (!torch.int, !torch.bool, !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
