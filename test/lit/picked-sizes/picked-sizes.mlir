// RUN: torch-mlir-fixup-opt --fixup-picked-sizes --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @picks
// CHECK: torch.operator_terminator %arg2
// CHECK: %[[SAME:.*]] = torch.operator "onnx.Where"(%arg0, %arg1,
// CHECK-NEXT: torch.operator_terminator %[[SAME]]
func.func @picks(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %z : !torch.vtensor<[?],f32>
  }, {
    torch.operator_terminator %x : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// CHECK-LABEL: func.func @computes
// CHECK-NOT: onnx.Where
// CHECK: return
func.func @computes(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[?],f32>, %z: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?],f32> {
    torch.operator_terminator %z : !torch.vtensor<[?],f32>
  }, {
    %1 = torch.operator "onnx.Tanh"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
    torch.operator_terminator %1 : !torch.vtensor<[?],f32>
  }
  return %0 : !torch.vtensor<[?],f32>
}

// -----

// CHECK-LABEL: func.func @one_size
// CHECK-NOT: onnx.Where
// CHECK: return
func.func @one_size(%c: !torch.vtensor<[],i1>, %x: !torch.vtensor<[4],f32>, %z: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[4],f32> {
    torch.operator_terminator %z : !torch.vtensor<[4],f32>
  }, {
    torch.operator_terminator %x : !torch.vtensor<[4],f32>
  }
  return %0 : !torch.vtensor<[4],f32>
}
