// RUN: torch-mlir-fixup-opt --fixup-single-scatter --split-input-file %s | FileCheck %s

// The same update twice changes nothing.
// CHECK-LABEL: func.func @one
// CHECK: %[[INDICES:.*]] = torch.operator "onnx.Concat"(%arg1, %arg1)
// CHECK: %[[UPDATES:.*]] = torch.operator "onnx.Concat"(%arg2, %arg2)
// CHECK: "onnx.ScatterElements"(%arg0, %[[INDICES]], %[[UPDATES]])
func.func @one(%arg0: !torch.vtensor<[?],si64>, %arg1: !torch.vtensor<[1],si64>, %arg2: !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.ScatterElements"(%arg0, %arg1, %arg2) : (!torch.vtensor<[?],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64>
  return %0 : !torch.vtensor<[?],si64>
}

// -----

// A product gets a factor of 1.
// CHECK-LABEL: func.func @product
// CHECK: %[[ONE:.*]] = torch.operator "onnx.Cast"
// CHECK: "onnx.Concat"(%arg2, %[[ONE]])
// CHECK: "onnx.ScatterND"
// CHECK-SAME: reduction = "mul"
func.func @product(%arg0: !torch.vtensor<[?],si64>, %arg1: !torch.vtensor<[1,1],si64>, %arg2: !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.ScatterND"(%arg0, %arg1, %arg2) {torch.onnx.reduction = "mul"} : (!torch.vtensor<[?],si64>, !torch.vtensor<[1,1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64>
  return %0 : !torch.vtensor<[?],si64>
}

// -----

// CHECK-LABEL: func.func @two
// CHECK-NOT: onnx.Concat
// CHECK: "onnx.ScatterElements"(%arg0, %arg1, %arg2)
func.func @two(%arg0: !torch.vtensor<[?],si64>, %arg1: !torch.vtensor<[2],si64>, %arg2: !torch.vtensor<[2],si64>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.ScatterElements"(%arg0, %arg1, %arg2) : (!torch.vtensor<[?],si64>, !torch.vtensor<[2],si64>, !torch.vtensor<[2],si64>) -> !torch.vtensor<[?],si64>
  return %0 : !torch.vtensor<[?],si64>
}
