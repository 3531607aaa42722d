// The patterns run once, however they are asked for.
// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py --fixup-user-patterns | FileCheck %s
// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py | FileCheck %s
// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py --fixup-assume --cse --fixup-infer-types | FileCheck %s
// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py --fixup-user-patterns --onnx-fixup-repair | FileCheck %s
// RUN: torch-mlir-fixup-opt %s -p 'builtin.module(fixup-user-patterns{load=%S/patterns.py})' | FileCheck %s

// The Marker goes, and with it the Tanh that only it had read.
// CHECK-LABEL: func.func @main
// CHECK-NEXT: %[[S:.*]] = torch.operator "onnx.Softmax"(%arg0)
// CHECK-NEXT: %[[N:.*]] = torch.operator "onnx.Neg"(%[[S]])
// CHECK-NEXT: return %[[N]]

// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py --onnx-fixup-pipeline --torch-onnx-to-torch-backend-pipeline 2>&1 | FileCheck %s --check-prefix=LOWERED
// LOWERED-NOT: will not lower
// LOWERED: torch.aten.neg

// RUN: torch-mlir-fixup-opt %s --load %S/patterns.py --skip user-patterns --onnx-fixup-pipeline 2>&1 | FileCheck %s --check-prefix=SKIPPED
// SKIPPED: will not lower: 1 x Marker

// RUN: torch-mlir-fixup-opt %s --load %S/decompositions.py 2>&1 | FileCheck %s --check-prefix=UNUSED
// UNUSED: warning: the decompositions of {{.*}}decompositions.py need --fixup-decompose

// RUN: not torch-mlir-fixup-opt %s --fixup-user-patterns 2>&1 | FileCheck %s --check-prefix=NONE
// NONE: error: fixup-user-patterns needs --load

!t = !torch.vtensor<[2,4],f32>
func.func @main(%x: !t) -> !t attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %0 = torch.operator "onnx.Tanh"(%x) : (!t) -> !t
  %1 = torch.operator "onnx.Marker"(%x, %0) : (!t, !t) -> !t
  %2 = torch.operator "onnx.Softmax"(%1) : (!t) -> !t
  return %2 : !t
}
