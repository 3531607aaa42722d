// RUN: torch-mlir-fixup-opt --fixup-assume="input-shape=x=?,4 dim=N=2 input-value=k=7" --split-input-file %s | FileCheck %s

// The signature narrows, and the frozen input leaves it. A size that nothing names stays open.
// CHECK-LABEL: func.func @narrowed
// CHECK-SAME: (%arg0: !torch.vtensor<[2,4],f32>, %arg1: !torch.vtensor<[2,?],f32>)
// CHECK-NEXT: dense<7>
func.func @narrowed(%arg0: !torch.vtensor<[?,?],f32>, %arg1: !torch.vtensor<[?,?],f32>, %arg2: !torch.vtensor<[],si64>) -> (!torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>, !torch.vtensor<[],si64>) attributes {fixup.inputs = [["x", "N", "C"], ["z", "N", "M"], ["k"]], torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Neg"(%arg0) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
  %1 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,?],f32>
  %2 = torch.operator "onnx.Neg"(%arg2) : (!torch.vtensor<[],si64>) -> !torch.vtensor<[],si64>
  return %0, %1, %2 : !torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>, !torch.vtensor<[],si64>
}
