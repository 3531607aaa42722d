// RUN: torch-mlir-fixup-opt --onnx-fixup-pipeline=strict --split-input-file %s | FileCheck %s

// The indices have at most three rows. Their Gather is flat, and its reshape gets that size as a difference.
// CHECK-LABEL: func.func @small
// CHECK: "onnx.Gather"(%arg0, %{{.*}}) {{.*}} -> !torch.vtensor<[?,8],f32>
// CHECK: torch.constant.int 4294967296
// CHECK: %[[ROWS:.*]] = torch.aten.sub.int
// CHECK: %[[SIZES:.*]] = torch.prim.ListConstruct %[[ROWS]],
// CHECK: torch.aten.unflatten.int %{{.*}}, %{{.*}}, %[[SIZES]]
func.func @small(%table: !torch.vtensor<[4,8],f32>, %all: !torch.vtensor<[?,?],si64>) -> !torch.vtensor<[?,?,8],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %zero = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %three = torch.operator "onnx.Constant"() {torch.onnx.value = dense<3> : tensor<1xsi64>} : () -> !torch.vtensor<[1],si64>
  %0 = torch.operator "onnx.Slice"(%all, %zero, %three, %zero) : (!torch.vtensor<[?,?],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>, !torch.vtensor<[1],si64>) -> !torch.vtensor<[?,?],si64>
  %1 = torch.operator "onnx.Gather"(%table, %0) : (!torch.vtensor<[4,8],f32>, !torch.vtensor<[?,?],si64>) -> !torch.vtensor<[?,?,8],f32>
  return %1 : !torch.vtensor<[?,?,8],f32>
}

// -----

// CHECK-LABEL: func.func @unbounded
// CHECK: "onnx.Gather"(%arg0, %{{.*}}) {{.*}} -> !torch.vtensor<[?,?,8],f32>
// CHECK-NEXT: return
func.func @unbounded(%table: !torch.vtensor<[4,8],f32>, %all: !torch.vtensor<[?,?],si64>) -> !torch.vtensor<[?,?,8],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Gather"(%table, %all) : (!torch.vtensor<[4,8],f32>, !torch.vtensor<[?,?],si64>) -> !torch.vtensor<[?,?,8],f32>
  return %0 : !torch.vtensor<[?,?,8],f32>
}
