// RUN: torch-mlir-fixup-opt --fixup-decompose %s | FileCheck %s

// The angle is an int64, with no table and no float64.
// CHECK-LABEL: func.func @sine
// CHECK-NOT: {{onnx.Sin|onnx.Gather|f64}}
// CHECK: onnx.Mul{{.*}}si64
// CHECK-NOT: {{onnx.Sin|onnx.Gather|f64}}
// CHECK: return
func.func @sine(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Sin"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// The sign is put back last.
// CHECK-LABEL: func.func @asinh
// CHECK-NOT: onnx.Asinh
// CHECK: onnx.Abs
// CHECK: onnx.Log
// CHECK: onnx.Neg
func.func @asinh(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Asinh"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// Its power of two comes from a table.
// CHECK-LABEL: func.func @wide_exp
// CHECK-NOT: onnx.Exp
// CHECK: onnx.Gather
// CHECK-NOT: onnx.Exp
// CHECK: return
func.func @wide_exp(%x: !torch.vtensor<[?],f64>) -> !torch.vtensor<[?],f64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Exp"(%x) : (!torch.vtensor<[?],f64>) -> !torch.vtensor<[?],f64>
  return %y : !torch.vtensor<[?],f64>
}

// IREE has this one.
// CHECK-LABEL: func.func @narrow_exp
// CHECK-NEXT: onnx.Exp
// CHECK-NEXT: return
func.func @narrow_exp(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Exp"(%x) : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// A square stays one op.
// CHECK-LABEL: func.func @square
// CHECK: onnx.Pow
// CHECK-NEXT: return
func.func @square(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %e = torch.operator "onnx.Constant"() {torch.onnx.value = dense<2.0> : tensor<f32>} : () -> !torch.vtensor<[],f32>
  %y = torch.operator "onnx.Pow"(%x, %e) : (!torch.vtensor<[?],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// A root takes no logarithm.
// CHECK-LABEL: func.func @root
// CHECK-NOT: onnx.Log
// CHECK: onnx.Sqrt
// CHECK-NOT: onnx.Log
// CHECK: return
func.func @root(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %e = torch.operator "onnx.Constant"() {torch.onnx.value = dense<0.5> : tensor<f32>} : () -> !torch.vtensor<[],f32>
  %y = torch.operator "onnx.Pow"(%x, %e) : (!torch.vtensor<[?],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[?],f32>
  return %y : !torch.vtensor<[?],f32>
}

// The magnitudes are divided.
// CHECK-LABEL: func.func @remainder
// CHECK: onnx.Abs
// CHECK-NOT: fmod
// CHECK: onnx.Mod
// CHECK-NOT: fmod
// CHECK: return
func.func @remainder(%x: !torch.vtensor<[4],f32>, %z: !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Mod"(%x, %z) {torch.onnx.fmod = 1 : si64} : (!torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<[4],f32>
  return %y : !torch.vtensor<[4],f32>
}

// Each block has an accumulator of its own.
// CHECK-LABEL: func.func @long_mean
// CHECK: onnx.ReduceSum{{.*}}[8,1024]
// CHECK: onnx.ReduceSum{{.*}}[8]
// CHECK: onnx.Div
func.func @long_mean(%x: !torch.vtensor<[8192],f32>) -> !torch.vtensor<[1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.ReduceMean"(%x) {torch.onnx.axes = [0 : si64]} : (!torch.vtensor<[8192],f32>) -> !torch.vtensor<[1],f32>
  return %y : !torch.vtensor<[1],f32>
}

// A short sum stays whole.
// CHECK-LABEL: func.func @short_mean
// CHECK-NEXT: onnx.ReduceMean
func.func @short_mean(%x: !torch.vtensor<[768],f32>) -> !torch.vtensor<[1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.ReduceMean"(%x) {torch.onnx.axes = [0 : si64]} : (!torch.vtensor<[768],f32>) -> !torch.vtensor<[1],f32>
  return %y : !torch.vtensor<[1],f32>
}

// Both arms are one scalar, which must still be stretched.
// CHECK-LABEL: func.func @no_choice
// CHECK-NOT: onnx.Where
// CHECK: onnx.Expand
func.func @no_choice(%c: !torch.vtensor<[4],i1>, %x: !torch.vtensor<[],f32>) -> !torch.vtensor<[4],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %y = torch.operator "onnx.Where"(%c, %x, %x) : (!torch.vtensor<[4],i1>, !torch.vtensor<[],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[4],f32>
  return %y : !torch.vtensor<[4],f32>
}
