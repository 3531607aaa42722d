// RUN: not torch-mlir-fixup-opt --fixup-if-patterns %s 2>&1 | FileCheck %s
// RUN: not torch-mlir-fixup-opt --fixup-decide-branches --fixup-convert-if %s 2>&1 | FileCheck %s

// Both ranks are valid for what follows, so neither pattern may take the If.
// CHECK: error: cannot repair If {{.*}} different ranks
func.func @two_ranks(%c: !torch.vtensor<[],i1>, %a: !torch.vtensor<[?],f32>, %b: !torch.vtensor<[?,1],f32>) -> !torch.vtensor<[],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %b : !torch.vtensor<[?,1],f32>
  }, {
    torch.operator_terminator %a : !torch.vtensor<[?],f32>
  }
  %1 = torch.operator "onnx.Size"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[],si64>
  return %1 : !torch.vtensor<[],si64>
}
