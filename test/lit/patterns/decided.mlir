// RUN: torch-mlir-fixup-opt --fixup-decide-branches %s | python %S/apply.py walk | FileCheck %s
// RUN: torch-mlir-fixup-opt --fixup-decide-branches %s | python %S/apply.py greedy | FileCheck %s

// CHECK-LABEL: func.func @constant
// CHECK-NOT: If
// CHECK: %[[KEPT:.*]] = torch.operator "onnx.Neg"
// CHECK-NEXT: "onnx.Relu"(%[[KEPT]])
func.func @constant(%a: !torch.vtensor<[2],f32>, %b: !torch.vtensor<[2,1],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %c = torch.operator "onnx.Constant"() {torch.onnx.value = dense<true> : tensor<i1>} : () -> !torch.vtensor<[],i1>
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[],f32> {
    torch.operator_terminator %b : !torch.vtensor<[2,1],f32>
  }, {
    %1 = torch.operator "onnx.Neg"(%a) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[],f32>
    torch.operator_terminator %1 : !torch.vtensor<[],f32>
  }
  %2 = torch.operator "onnx.Relu"(%0) : (!torch.vtensor<[],f32>) -> !torch.vtensor<[?],f32>
  return %2 : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: func.func @checked
// CHECK-NEXT: onnx.Not
// CHECK-NEXT: torch.aten.Bool.Tensor
// CHECK-NEXT: torch.runtime.assert
// CHECK-NEXT: return %arg2
func.func @checked(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[?,1],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[?,1],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: func.func @live
// CHECK: torch.prim.If
// CHECK-NEXT: torch.tensor_static_info_cast %arg1
// CHECK: torch.tensor_static_info_cast %arg2
func.func @live(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[8],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[4],f32> {
    torch.operator_terminator %b : !torch.vtensor<[8],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[4],f32>
}
