// RUN: torch-mlir-fixup-opt --fixup-decide-branches %s | FileCheck %s

// The If stays, with its mark and the type of the branch that is kept.
// CHECK-LABEL: func.func @constant
// CHECK: "onnx.If"{{.*}} {fixup.keep = "then"} {{.*}} -> !torch.vtensor<[2],f32>
// CHECK: "onnx.Relu"{{.*}} -> !torch.vtensor<[2],f32>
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

// A proof from the signature needs a check.
// CHECK-LABEL: func.func @checked
// CHECK: fixup.check = "If {{.*}} must be false{{.*}} fixup.keep = "else"
func.func @checked(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[?,1],f32>, %b: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[?,1],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// No branch is dominated.
// CHECK-LABEL: func.func @live
// CHECK: {fixup.keep = "both"} {{.*}} -> !torch.vtensor<[?],f32>
func.func @live(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[4],f32>, %b: !torch.vtensor<[8],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[4],f32> {
    torch.operator_terminator %b : !torch.vtensor<[8],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[4],f32>
}
