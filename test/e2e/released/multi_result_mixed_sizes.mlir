module {
  func.func @main(%arg0: !torch.vtensor<[],i1>, %arg1: !torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,?],f32> attributes {fixup.applied = ["fixup-dynamic-broadcast", "fixup-bounded-sizes"], fixup.inputs = [["flag"], ["x", "", ""]], fixup.outputs = ["y"], fixup.typed, torch.onnx_meta.ir_version = 8 : si64, torch.onnx_meta.opset_version = 17 : si64, torch.onnx_meta.producer_name = "", torch.onnx_meta.producer_version = ""} {
    %0 = torch.aten.Bool.Tensor %arg0 : !torch.vtensor<[],i1> -> !torch.bool
    %1:3 = torch.prim.If %0 -> (!torch.vtensor<[2,4],f32>, !torch.vtensor<[?,4],f32>, !torch.vtensor<[],si64>) {
      %6 = torch.operator "onnx.Relu"(%arg1) : (!torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,4],f32> 
      %7 = torch.operator "onnx.Neg"(%arg1) : (!torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,4],f32> 
      %8 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<2> : tensor<si64>} : () -> !torch.vtensor<[],si64> 
      %9 = torch.tensor_static_info_cast %7 : !torch.vtensor<[2,4],f32> to !torch.vtensor<[?,4],f32>
      torch.prim.If.yield %6, %9, %8 : !torch.vtensor<[2,4],f32>, !torch.vtensor<[?,4],f32>, !torch.vtensor<[],si64>
    } else {
      %6 = torch.operator "onnx.Tanh"(%arg1) : (!torch.vtensor<[2,4],f32>) -> !torch.vtensor<[2,4],f32> 
      %7 = torch.operator "onnx.Concat"(%arg1, %arg1) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[2,4],f32>, !torch.vtensor<[2,4],f32>) -> !torch.vtensor<[4,4],f32> 
      %8 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<4> : tensor<si64>} : () -> !torch.vtensor<[],si64> 
      %9 = torch.tensor_static_info_cast %7 : !torch.vtensor<[4,4],f32> to !torch.vtensor<[?,4],f32>
      torch.prim.If.yield %6, %9, %8 : !torch.vtensor<[2,4],f32>, !torch.vtensor<[?,4],f32>, !torch.vtensor<[],si64>
    }
    %2 = torch.operator "onnx.Transpose"(%1#1) {torch.onnx.perm = [1 : si64, 0 : si64]} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[4,?],f32> 
    %3 = torch.operator "onnx.MatMul"(%1#0, %2) : (!torch.vtensor<[2,4],f32>, !torch.vtensor<[4,?],f32>) -> !torch.vtensor<[2,?],f32> 
    %4 = torch.operator "onnx.Cast"(%1#2) {torch.onnx.to = 1 : si64} : (!torch.vtensor<[],si64>) -> !torch.vtensor<[],f32> 
    %5 = torch.operator "onnx.Div"(%3, %4) : (!torch.vtensor<[2,?],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[2,?],f32> 
    return %5 : !torch.vtensor<[2,?],f32>
  }
}

