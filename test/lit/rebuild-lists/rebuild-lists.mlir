// RUN: torch-mlir-fixup-opt --fixup-rebuild-lists --split-input-file %s | FileCheck %s

// Each reader gets the list as it is by then.
// CHECK-LABEL: func.func @append_and_set
// CHECK: %[[FIRST:.*]] = torch.prim.ListConstruct %arg0, %arg1 :
// CHECK-NEXT: torch.aten.stack %[[FIRST]]
// CHECK-NEXT: %[[SECOND:.*]] = torch.prim.ListConstruct %arg1, %arg1 :
// CHECK-NEXT: torch.aten.cat %[[SECOND]]
func.func @append_and_set(%a: !torch.tensor, %b: !torch.tensor) -> (!torch.tensor, !torch.tensor) {
  %zero = torch.constant.int 0
  %list = torch.prim.ListConstruct %a : (!torch.tensor) -> !torch.list<tensor>
  %same = torch.aten.append.t %list, %b : !torch.list<tensor>, !torch.tensor -> !torch.list<tensor>
  %y = torch.aten.stack %list, %zero : !torch.list<tensor>, !torch.int -> !torch.tensor
  %again = torch.aten._set_item.t %same, %zero, %b : !torch.list<tensor>, !torch.int, !torch.tensor -> !torch.list<tensor>
  %z = torch.aten.cat %list, %zero : !torch.list<tensor>, !torch.int -> !torch.tensor
  return %y, %z : !torch.tensor, !torch.tensor
}

// -----

// The If gives the list a second name, which must see the append.
// CHECK-LABEL: func.func @second_name
// CHECK: torch.aten.append.t
func.func @second_name(%c: !torch.bool, %a: !torch.tensor) -> !torch.tensor {
  %zero = torch.constant.int 0
  %list = torch.prim.ListConstruct %a : (!torch.tensor) -> !torch.list<tensor>
  %other = torch.prim.ListConstruct %a, %a : (!torch.tensor, !torch.tensor) -> !torch.list<tensor>
  %chosen = torch.prim.If %c -> (!torch.list<tensor>) {
    torch.prim.If.yield %list : !torch.list<tensor>
  } else {
    torch.prim.If.yield %other : !torch.list<tensor>
  }
  %same = torch.aten.append.t %list, %a : !torch.list<tensor>, !torch.tensor -> !torch.list<tensor>
  %y = torch.aten.cat %chosen, %zero : !torch.list<tensor>, !torch.int -> !torch.tensor
  return %y : !torch.tensor
}
