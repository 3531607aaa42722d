// The branches of this If differ in rank, so no torch.prim.If can yield both. The else branch comes first.
func.func @main(%c: !torch.vtensor<[],i1>, %row: !torch.vtensor<[4],f32>, %rows: !torch.vtensor<[2,4],f32>)
    -> !torch.vtensor<[],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
  %r = torch.operator "onnx.If"(%c) : (!torch.vtensor<[],i1>) -> !torch.vtensor<*,f32> {
    torch.operator_terminator %rows : !torch.vtensor<[2,4],f32>
  }, {
    torch.operator_terminator %row : !torch.vtensor<[4],f32>
  }
  %y = torch.operator "onnx.ReduceSum"(%r) {torch.onnx.keepdims = 0 : si64} : (!torch.vtensor<*,f32>) -> !torch.vtensor<[],f32>
  return %y : !torch.vtensor<[],f32>
}
