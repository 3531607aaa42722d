// RUN: torch-mlir-fixup-opt --onnx-fixup-pipeline=strict %s 2>&1 | FileCheck %s

// Under strict nothing fences the If. The remedy is then a flag of iree-compile, so the IR stays as it is.
// CHECK: warning: give iree-compile --iree-stream-resource-min-offset-alignment=1
// CHECK-LABEL: func.func @dynamic
// CHECK: torch.prim.If
// CHECK-SAME: -> (!torch.vtensor<[?,?],f32>)
// CHECK-NOT: torch.runtime.assert
func.func @dynamic(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?,?],f32> {
    torch.operator_terminator %x : !torch.vtensor<[?,?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%x) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?,?],f32>
  }
  return %0 : !torch.vtensor<[?,?],f32>
}
