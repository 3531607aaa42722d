// RUN: torch-mlir-fixup-opt --fixup-unpack-inputs="sequence-length=s=2" %s | FileCheck %s

// Only the input that is named changes.
// CHECK-LABEL: func.func @main
// CHECK-SAME: (%arg0: !torch.vtensor<[2],f32>, %arg1: !torch.vtensor<[2],f32>, %arg2: !torch.list<vtensor<[2],f32>>)
// CHECK-NEXT: "onnx.SequenceConstruct"(%arg0, %arg1)
func.func @main(%s: !torch.list<vtensor<[2],f32>>, %other: !torch.list<vtensor<[2],f32>>) -> (!torch.list<vtensor<[2],f32>>, !torch.list<vtensor<[2],f32>>) attributes {fixup.inputs = [["s"], ["other"]], fixup.outputs = ["a", "b"], torch.onnx_meta.opset_version = 17 : si64} {
  return %s, %other : !torch.list<vtensor<[2],f32>>, !torch.list<vtensor<[2],f32>>
}
