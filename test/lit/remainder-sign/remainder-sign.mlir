// RUN: torch-mlir-fixup-opt --fixup-remainder-sign --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @signed
// CHECK: %[[REST:.*]] = torch.aten.remainder.Tensor %arg0, %arg1
// CHECK: %[[SHIFTED:.*]] = torch.aten.add.Tensor %[[REST]], %arg1
// CHECK: torch.aten.where.self %{{.*}}, %[[SHIFTED]], %[[REST]]
func.func @signed(%a: !torch.vtensor<[2],si64>, %b: !torch.vtensor<[2],si64>) -> !torch.vtensor<[2],si64> {
  %r = torch.aten.remainder.Tensor %a, %b : !torch.vtensor<[2],si64>, !torch.vtensor<[2],si64> -> !torch.vtensor<[2],si64>
  return %r : !torch.vtensor<[2],si64>
}

// -----

// CHECK-LABEL: func.func @unsigned
// CHECK-NOT: torch.aten.where.self
func.func @unsigned(%a: !torch.vtensor<[2],ui8>, %b: !torch.vtensor<[2],ui8>) -> !torch.vtensor<[2],ui8> {
  %r = torch.aten.remainder.Tensor %a, %b : !torch.vtensor<[2],ui8>, !torch.vtensor<[2],ui8> -> !torch.vtensor<[2],ui8>
  return %r : !torch.vtensor<[2],ui8>
}
