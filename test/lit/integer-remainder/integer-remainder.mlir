// RUN: torch-mlir-fixup-opt --fixup-integer-remainder --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @any_sign
// CHECK-NEXT: %[[QUOTIENT:.*]] = torch.aten.floordiv.int %arg0, %arg1
// CHECK-NEXT: %[[WHOLE:.*]] = torch.aten.mul.int %[[QUOTIENT]], %arg1
// CHECK-NEXT: torch.aten.sub.int %arg0, %[[WHOLE]]
func.func @any_sign(%a: !torch.int, %b: !torch.int) -> !torch.int {
  %r = torch.aten.remainder.int %a, %b : !torch.int, !torch.int -> !torch.int
  return %r : !torch.int
}

// -----

// A size is never negative.
// CHECK-LABEL: func.func @size
// CHECK: torch.aten.remainder.int
func.func @size(%x: !torch.vtensor<[?],f32>) -> !torch.int {
  %zero = torch.constant.int 0
  %three = torch.constant.int 3
  %size = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %r = torch.aten.remainder.int %size, %three : !torch.int, !torch.int -> !torch.int
  return %r : !torch.int
}
