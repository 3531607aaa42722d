// RUN: torch-mlir-fixup-opt --fixup-prune-branches --split-input-file %s | FileCheck %s

// A branch that only raises becomes a check with its message.
// CHECK-LABEL: func.func @raises
// CHECK: %[[OK:.*]] = torch.aten.ne.bool
// CHECK-NEXT: torch.runtime.assert %[[OK]], "n must not be negative"
// CHECK-NOT: torch.prim.If
func.func @raises(%x: !torch.vtensor<[2],f32>, %n: !torch.int) -> !torch.vtensor<[2],f32> {
  %zero = torch.constant.int 0
  %negative = torch.aten.lt.int %n, %zero : !torch.int, !torch.int -> !torch.bool
  torch.prim.If %negative -> () {
    %message = torch.constant.str "n must not be negative"
    %none = torch.constant.none
    torch.prim.RaiseException %message, %none : !torch.str, !torch.none
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  return %x : !torch.vtensor<[2],f32>
}

// -----

// An in-place op may change the rank, so the test of it stays.
// CHECK-LABEL: func.func @reshaped_in_place
// CHECK: torch.aten.unsqueeze_
// CHECK: torch.prim.If
func.func @reshaped_in_place(%x: !torch.tensor) -> !torch.int {
  %zero = torch.constant.int 0
  %two = torch.constant.int 2
  %before = torch.aten.dim %x : !torch.tensor -> !torch.int
  %same = torch.aten.unsqueeze_ %x, %zero : !torch.tensor, !torch.int -> !torch.tensor
  %after = torch.aten.dim %x : !torch.tensor -> !torch.int
  %equal = torch.aten.eq.int %before, %after : !torch.int, !torch.int -> !torch.bool
  %result = torch.prim.If %equal -> (!torch.int) {
    torch.prim.If.yield %zero : !torch.int
  } else {
    torch.prim.If.yield %two : !torch.int
  }
  return %result : !torch.int
}
