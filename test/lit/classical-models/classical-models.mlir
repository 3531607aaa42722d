// RUN: torch-mlir-fixup-opt --fixup-decompose %s | FileCheck %s

// The walk carries one node for each row and tree.
// CHECK-LABEL: func.func @tree
// CHECK: "onnx.Loop"{{.*}} -> !torch.vtensor<[?,1],si64>
// CHECK: onnx.GatherElements
// CHECK: onnx.LessOrEqual
// CHECK: onnx.ReduceSum
// CHECK-NOT: TreeEnsembleRegressor
func.func @tree(%x: !torch.vtensor<[?,2],f32>) -> !torch.vtensor<[?,1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.TreeEnsembleRegressor"(%x) {torch.onnx.n_targets = 1 : si64, torch.onnx.nodes_treeids = [0 : si64, 0 : si64, 0 : si64], torch.onnx.nodes_nodeids = [0 : si64, 1 : si64, 2 : si64], torch.onnx.nodes_featureids = [1 : si64, 0 : si64, 0 : si64], torch.onnx.nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], torch.onnx.nodes_values = [0.5 : f32, 0.0 : f32, 0.0 : f32], torch.onnx.nodes_truenodeids = [1 : si64, 0 : si64, 0 : si64], torch.onnx.nodes_falsenodeids = [2 : si64, 0 : si64, 0 : si64], torch.onnx.target_treeids = [0 : si64, 0 : si64], torch.onnx.target_nodeids = [1 : si64, 2 : si64], torch.onnx.target_ids = [0 : si64, 0 : si64], torch.onnx.target_weights = [3.0 : f32, 4.0 : f32]} : (!torch.vtensor<[?,2],f32>) -> !torch.vtensor<[?,1],f32>
  return %0 : !torch.vtensor<[?,1],f32>
}

// CHECK-LABEL: func.func @checks_its_width
// CHECK: torch.runtime.assert {{.*}}must have 2 features
// CHECK: onnx.MatMul
func.func @checks_its_width(%x: !torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,1],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.LinearRegressor"(%x) {torch.onnx.coefficients = [1.0 : f32, 2.0 : f32]} : (!torch.vtensor<[?,?],f32>) -> !torch.vtensor<[?,1],f32>
  return %0 : !torch.vtensor<[?,1],f32>
}

// MLIR does not tell the version of the op, which decides whether a NaN finds its key.
// CHECK-LABEL: func.func @declines
// CHECK-NEXT: onnx.LabelEncoder
func.func @declines(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],si64> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.LabelEncoder"(%x) {torch.onnx.keys_floats = [0x7FC00000 : f32], torch.onnx.values_int64s = [1 : si64]} : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],si64>
  return %0 : !torch.vtensor<[?],si64>
}

// CHECK-LABEL: func.func @experimental
// CHECK: onnx.Mul
// CHECK: onnx.Add
// CHECK-NOT: onnx.Affine
func.func @experimental(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.onnx_meta.opset_version = 7 : si64} {
  %0 = torch.operator "onnx.Affine"(%x) {torch.onnx.alpha = 2.0 : f32, torch.onnx.beta = 1.0 : f32} : (!torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32>
  return %0 : !torch.vtensor<[?],f32>
}
