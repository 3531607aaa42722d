// RUN: torch-mlir-fixup-opt --fixup-decompose=only=constant-scatter --fixup-infer-types --split-input-file %s | FileCheck %s

// No element is both below and above 0.
// CHECK-LABEL: func.func @constant
// CHECK: "onnx.Gather"(%arg0
// CHECK: %[[NEVER:.*]] = torch.operator "onnx.And"
// CHECK: %[[ZERO:.*]] = torch.operator "onnx.Cast"(%[[NEVER]])
// CHECK: %[[INDICES:.*]] = torch.operator "onnx.Add"(%{{.*}}, %[[ZERO]])
// CHECK: "onnx.ScatterElements"(%arg0, %[[INDICES]],
func.func @constant(%arg0: !torch.vtensor<[?],si64>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<7> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %2 = torch.operator "onnx.ScatterElements"(%arg0, %0, %1) : (!torch.vtensor<[?],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64>
  return %2 : !torch.vtensor<[?],si64>
}

// -----

// CHECK-LABEL: func.func @updates_at_run_time
// CHECK-NOT: onnx.Add
// CHECK: onnx.ScatterElements
func.func @updates_at_run_time(%arg0: !torch.vtensor<[?],si64>, %arg1: !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %1 = torch.operator "onnx.ScatterElements"(%arg0, %0, %arg1) : (!torch.vtensor<[?],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?],si64>
  return %1 : !torch.vtensor<[?],si64>
}

// -----

// There may be no update, and then the data may have no first element.
// CHECK-LABEL: func.func @maybe_no_update
// CHECK-NOT: onnx.Gather
// CHECK: onnx.ScatterElements
func.func @maybe_no_update(%arg0: !torch.vtensor<[?,?],si64>) -> !torch.vtensor<[?,?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<300xsi64>} : () -> !torch.vtensor<[300],si64>
  %1 = torch.operator "onnx.NonZero"(%0) : (!torch.vtensor<[300],si64>) -> !torch.vtensor<[1,?],si64>
  %2 = torch.operator "onnx.ScatterElements"(%arg0, %1, %1) : (!torch.vtensor<[?,?],si64>, !torch.vtensor<[1,?],si64>, !torch.vtensor<[1,?],si64>) -> !torch.vtensor<[?,?],si64>
  return %2 : !torch.vtensor<[?,?],si64>
}
