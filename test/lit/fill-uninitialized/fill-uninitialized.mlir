// RUN: torch-mlir-fixup-opt --fixup-fill-uninitialized --split-input-file %s | FileCheck %s

// The other branch tells the type.
// CHECK-LABEL: func.func @typed
// CHECK-NOT: torch.prim.Uninitialized
// CHECK: torch.aten.broadcast_to {{.*}} -> !torch.vtensor<[2],f32>
func.func @typed(%c: !torch.bool, %x: !torch.vtensor<[2],f32>) -> !torch.vtensor {
  %unset = torch.prim.Uninitialized : !torch.vtensor
  %y = torch.prim.If %c -> (!torch.vtensor) {
    %erased = torch.tensor_static_info_cast %x : !torch.vtensor<[2],f32> to !torch.vtensor
    torch.prim.If.yield %erased : !torch.vtensor
  } else {
    torch.prim.If.yield %unset : !torch.vtensor
  }
  return %y : !torch.vtensor
}

// -----

// Nothing tells a rank.
// CHECK-LABEL: func.func @untyped
// CHECK: torch.prim.Uninitialized
func.func @untyped(%c: !torch.bool, %x: !torch.vtensor) -> !torch.vtensor {
  %unset = torch.prim.Uninitialized : !torch.vtensor
  %y = torch.prim.If %c -> (!torch.vtensor) {
    torch.prim.If.yield %x : !torch.vtensor
  } else {
    torch.prim.If.yield %unset : !torch.vtensor
  }
  return %y : !torch.vtensor
}
