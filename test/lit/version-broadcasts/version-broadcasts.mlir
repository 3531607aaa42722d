// RUN: torch-mlir-fixup-opt --fixup-decompose=only=dynamic-broadcast --fixup-infer-types --fixup-version-broadcasts --split-input-file %s | FileCheck %s

// The version for sizes that agree is the model as it was.
// CHECK-LABEL: func.func @open_sizes
// CHECK: %[[RESULT:.*]] = torch.prim.If
// CHECK-NEXT: %[[SUM:.*]] = torch.operator "onnx.Add"(%arg0, %arg1)
// CHECK-NEXT: %[[LAST:.*]] = torch.operator "onnx.Tanh"(%[[SUM]])
// CHECK-NEXT: torch.prim.If.yield %[[LAST]]
// CHECK-NEXT: else
// CHECK: torch.runtime.assert
// CHECK: torch.aten.index_select %arg0
// CHECK: torch.aten.index_select %arg1
// CHECK: "onnx.Tanh"
// CHECK: return %[[RESULT]]
func.func @open_sizes(%x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%x, %z) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  %1 = torch.operator "onnx.Tanh"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %1 : !torch.vtensor<[?],f32>
}

// -----

// No test at the start can tell a size that comes from the data.
// CHECK-LABEL: func.func @size_from_data
// CHECK-NOT: torch.prim.If
// CHECK: torch.aten.index_select
// CHECK-NOT: torch.prim.If
// CHECK: return
func.func @size_from_data(%x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[1,?],si64>) -> !torch.vtensor<[1,?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.NonZero"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1,?],si64>
  %1 = torch.operator "onnx.Add"(%0, %z) : (!torch.vtensor<[1,?],si64>, !torch.vtensor<[1,?],si64>) -> !torch.vtensor<[1,?],si64>
  return %1 : !torch.vtensor<[1,?],si64>
}

// -----

// A fill is no constant that both versions could share, since each computes its shape.
// CHECK-LABEL: func.func @fill
// CHECK-NOT: onnx.ConstantOfShape
// CHECK: torch.prim.If
// CHECK: onnx.ConstantOfShape
func.func @fill(%x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Add"(%x, %z) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  %1 = torch.operator "onnx.Shape"(%0) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.ConstantOfShape"(%1) : (!torch.vtensor<[1],si64>) -> !torch.vtensor<[?],f32>
  %3 = torch.operator "onnx.Max"(%0, %2) : (!torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %3 : !torch.vtensor<[?],f32>
}
