// RUN: torch-mlir-fixup-opt --fixup-if-patterns %s | FileCheck %s
// RUN: torch-mlir-fixup-opt --fixup-decide-branches --fixup-convert-if %s | FileCheck %s
// RUN: torch-mlir-fixup-opt --fixup-decide-branches %s | torch-mlir-fixup-opt --fixup-convert-if | FileCheck %s

// CHECK-LABEL: func.func @cast
// CHECK: torch.prim.If {{.*}} -> (!torch.vtensor<[?],f32>)
// CHECK-NEXT: torch.tensor_static_info_cast %arg1
// CHECK: torch.tensor_static_info_cast %arg2
func.func @cast(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[8],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[4],f32> {
    torch.operator_terminator %b : !torch.vtensor<[8],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[4],f32>
}

// CHECK-LABEL: func.func @pruned_without_a_check
// CHECK-NOT: If
// CHECK-NOT: torch.runtime.assert
// CHECK: return %arg0
func.func @pruned_without_a_check(%a: !torch.vtensor<[2],f32>, %b: !torch.vtensor<[2,1],f32>) -> !torch.vtensor<[2],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %c = torch.operator "onnx.Constant"() {torch.onnx.value = dense<true> : tensor<i1>} : () -> !torch.vtensor<[],i1>
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[2],f32> {
    torch.operator_terminator %b : !torch.vtensor<[2,1],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[2],f32>
  }
  return %0 : !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @pruned_with_a_check
// CHECK-NEXT: torch.aten.Bool.Tensor %arg0
// CHECK-NEXT: torch.runtime.assert {{.*}} must be true
// CHECK-NEXT: return %arg1
func.func @pruned_with_a_check(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[?],f32>, %b: !torch.vtensor<[?,1],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?,1],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// The enclosing condition decides the inner If, whose dead branch has another rank.
// CHECK-LABEL: func.func @pruned_inside_converted
// CHECK: torch.prim.If
// CHECK-NEXT: torch.tensor_static_info_cast %arg1
// CHECK-NEXT: torch.prim.If.yield
// CHECK-NEXT: } else {
// CHECK-NEXT: torch.prim.If.yield %arg2
// CHECK-NOT: onnx.If
func.func @pruned_inside_converted(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[?],f32>, %m: !torch.vtensor<[2,2],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?],f32>
  }, {
    %1 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
      torch.operator_terminator %m : !torch.vtensor<[2,2],f32>
    }, {
      torch.operator_terminator %a : !torch.vtensor<[4],f32>
    }
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// CHECK-LABEL: func.func @converted_inside_pruned
// CHECK: torch.runtime.assert
// CHECK-NEXT: torch.aten.Bool.Tensor %arg1
// CHECK-NEXT: torch.prim.If
// CHECK-NEXT: torch.tensor_static_info_cast %arg2
// CHECK-NOT: onnx.If
func.func @converted_inside_pruned(%c: !torch.vtensor<[],i1>, %d: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[?],f32>, %m: !torch.vtensor<[2,2],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %m : !torch.vtensor<[2,2],f32>
  }, {
    %1 = torch.operator "onnx.If"(%d) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
      torch.operator_terminator %b : !torch.vtensor<[?],f32>
    }, {
      torch.operator_terminator %a : !torch.vtensor<[4],f32>
    }
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}
