// RUN: torch-mlir-fixup-opt %s --load %S/fuse_gemm.py --fixup-user-patterns | FileCheck %s

!rows = !torch.vtensor<[?,4],f32>
!batch = !torch.vtensor<[2,?,4],f32>
!weight = !torch.vtensor<[4,4],f32>
!bias = !torch.vtensor<[4],f32>

// CHECK-LABEL: func.func @fuses
// CHECK-NEXT: %[[Y:.*]] = torch.operator "onnx.Gemm"(%arg0, %arg1, %arg2)
// CHECK-NEXT: return %[[Y]]
func.func @fuses(%x: !rows, %w: !weight, %b: !bias) -> !rows
    attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%x, %w) : (!rows, !weight) -> !rows
  %1 = torch.operator "onnx.Add"(%0, %b) : (!rows, !bias) -> !rows
  return %1 : !rows
}

// CHECK-LABEL: func.func @leaves_a_batch_alone
// CHECK-NOT: onnx.Gemm
func.func @leaves_a_batch_alone(%x: !batch, %w: !weight, %b: !bias) -> !batch
    attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.MatMul"(%x, %w) : (!batch, !weight) -> !batch
  %1 = torch.operator "onnx.Add"(%0, %b) : (!batch, !bias) -> !batch
  return %1 : !batch
}
