// RUN: torch-mlir-fixup-opt --fixup-decompose=only=nearest-upsample --fixup-infer-types --split-input-file %s | FileCheck %s

// The rows are those that PyTorch picks.
// CHECK-LABEL: func.func @nearest
// CHECK: dense<[0, 0, 0, 1, 1]>
// CHECK: torch.aten.index_select
func.func @nearest(%x: !torch.vtensor<[1,1,2],f32>) -> !torch.vtensor<[1,1,5],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %five = torch.constant.int 5
  %mode = torch.constant.str "nearest"
  %size = torch.prim.ListConstruct %five : (!torch.int) -> !torch.list<int>
  %y = torch.aten.__interpolate.size_list_scale_list %x, %size, %none, %mode, %none, %none, %false : !torch.vtensor<[1,1,2],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool -> !torch.vtensor<[1,1,5],f32>
  return %y : !torch.vtensor<[1,1,5],f32>
}

// -----

// Other modes mix rows.
// CHECK-LABEL: func.func @linear
// CHECK: torch.aten.__interpolate
func.func @linear(%x: !torch.vtensor<[1,1,2],f32>) -> !torch.vtensor<[1,1,5],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %five = torch.constant.int 5
  %mode = torch.constant.str "linear"
  %size = torch.prim.ListConstruct %five : (!torch.int) -> !torch.list<int>
  %y = torch.aten.__interpolate.size_list_scale_list %x, %size, %none, %mode, %none, %none, %false : !torch.vtensor<[1,1,2],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool -> !torch.vtensor<[1,1,5],f32>
  return %y : !torch.vtensor<[1,1,5],f32>
}
