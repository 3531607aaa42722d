// RUN: torch-mlir-fixup-opt --fixup-value-semantics --split-input-file %s | FileCheck %s

// What a branch changes in place becomes a result of the If.
// CHECK-LABEL: func.func @in_place
// CHECK: torch.prim.If %arg0 -> (!torch.vtensor<[2],f32>)
// CHECK: torch.copy.to_tensor
// CHECK-NEXT: torch.aten.relu_
// CHECK-NEXT: torch.copy.to_vtensor
func.func @in_place(%c: !torch.bool, %v: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %x = torch.copy.to_tensor %v : !torch.tensor<[2],f32>
  torch.prim.If %c -> () {
    %same = torch.aten.relu_ %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %y = torch.copy.to_vtensor %x : !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}

// -----

// A change through a view is left as it is.
// CHECK-LABEL: func.func @through_a_view
// CHECK: torch.prim.If %arg0 -> ()
// CHECK-NEXT: torch.aten.relu_
func.func @through_a_view(%c: !torch.bool, %v: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %x = torch.copy.to_tensor %v : !torch.tensor<[2],f32>
  %view = torch.aten.detach %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  torch.prim.If %c -> () {
    %same = torch.aten.relu_ %view : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %y = torch.copy.to_vtensor %x : !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
