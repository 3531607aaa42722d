module {
  func.func @main(%arg0: !torch.vtensor<[],si64>, %arg1: !torch.vtensor<[?,4],f32>, %arg2: !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[?,4],f32> attributes {fixup.applied = ["fixup-dynamic-broadcast", "fixup-bounded-sizes"], fixup.inputs = [["trips"], ["x", "N", ""], ["cell", "", ""]], fixup.outputs = ["y"], fixup.typed, torch.onnx_meta.ir_version = 7 : si64, torch.onnx_meta.opset_version = 17 : si64, torch.onnx_meta.producer_name = "", torch.onnx_meta.producer_version = ""} {
    %0 = torch.aten.item %arg0 : !torch.vtensor<[],si64> -> !torch.int
    %true = torch.constant.bool true
    %int0 = torch.constant.int 0
    %int0_0 = torch.constant.int 0
    %1 = torch.aten.gt.int %0, %int0_0 : !torch.int, !torch.int -> !torch.bool
    %2 = torch.aten.__and__.bool %true, %1 : !torch.bool, !torch.bool -> !torch.bool
    %int9223372036854775807 = torch.constant.int 9223372036854775807
    %true_1 = torch.constant.bool true
    %3 = torch.aten.ne.bool %2, %true_1 : !torch.bool, !torch.bool -> !torch.bool
    %4 = torch.aten.Int.bool %3 : !torch.bool -> !torch.int
    %5 = torch.prim.NumToTensor.Scalar %4 : !torch.int -> !torch.vtensor<[],si64>
    %6 = torch.aten.logical_not %5 : !torch.vtensor<[],si64> -> !torch.vtensor<[],i1>
    %7 = torch.aten.Bool.Tensor %6 : !torch.vtensor<[],i1> -> !torch.bool
    %int0_2 = torch.constant.int 0
    %8 = torch.aten.size.int %arg1, %int0_2 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.int
    %int0_3 = torch.constant.int 0
    %int-1 = torch.constant.int -1
    %9 = torch.aten.flatten.using_ints %arg1, %int0_3, %int-1 : !torch.vtensor<[?,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
    %int0_4 = torch.constant.int 0
    %10 = torch.aten.size.int %9, %int0_4 : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
    %int281474976710656 = torch.constant.int 281474976710656
    %11 = torch.aten.lt.int %10, %int281474976710656 : !torch.int, !torch.int -> !torch.bool
    torch.runtime.assert %11, "a tensor that crosses control flow must have under 2^48 elements"
    %int0_5 = torch.constant.int 0
    %int0_6 = torch.constant.int 0
    %int281474976710656_7 = torch.constant.int 281474976710656
    %int1 = torch.constant.int 1
    %12 = torch.aten.slice.Tensor %9, %int0_5, %int0_6, %int281474976710656_7, %int1 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
    %int0_8 = torch.constant.int 0
    %int0_9 = torch.constant.int 0
    %int281474976710656_10 = torch.constant.int 281474976710656
    %int1_11 = torch.constant.int 1
    %13 = torch.aten.slice.Tensor %12, %int0_8, %int0_9, %int281474976710656_10, %int1_11 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
    %14:3 = torch.prim.Loop %int9223372036854775807, %7, init(%13, %int0, %8) {
    ^bb0(%arg3: !torch.int, %arg4: !torch.vtensor<[?],f32>, %arg5: !torch.int, %arg6: !torch.int):
      %int4_12 = torch.constant.int 4
      %17 = torch.prim.ListConstruct %arg6, %int4_12 : (!torch.int, !torch.int) -> !torch.list<int>
      %18 = torch.aten.view %arg4, %17 : !torch.vtensor<[?],f32>, !torch.list<int> -> !torch.vtensor<[?,4],f32>
      %int1_13 = torch.constant.int 1
      %19 = torch.aten.add.int %arg5, %int1_13 : !torch.int, !torch.int -> !torch.int
      %20 = torch.aten.lt.int %19, %0 : !torch.int, !torch.int -> !torch.bool
      %21 = torch.operator "onnx.ReduceMean"(%18) {torch.onnx.axes = [0 : si64]} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[1,4],f32> 
      %22 = torch.operator "onnx.MatMul"(%21, %arg2) : (!torch.vtensor<[1,4],f32>, !torch.vtensor<[4,4],f32>) -> !torch.vtensor<[1,4],f32> 
      %23 = torch.operator "onnx.Concat"(%18, %22) {torch.onnx.axis = 0 : si64} : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[1,4],f32>) -> !torch.vtensor<[?,4],f32> 
      %true_14 = torch.constant.bool true
      %24 = torch.aten.__and__.bool %true_14, %20 : !torch.bool, !torch.bool -> !torch.bool
      %int0_15 = torch.constant.int 0
      %25 = torch.aten.size.int %23, %int0_15 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.int
      %int0_16 = torch.constant.int 0
      %int-1_17 = torch.constant.int -1
      %26 = torch.aten.flatten.using_ints %23, %int0_16, %int-1_17 : !torch.vtensor<[?,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
      %int0_18 = torch.constant.int 0
      %27 = torch.aten.size.int %26, %int0_18 : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
      %int281474976710656_19 = torch.constant.int 281474976710656
      %28 = torch.aten.lt.int %27, %int281474976710656_19 : !torch.int, !torch.int -> !torch.bool
      torch.runtime.assert %28, "a tensor that crosses control flow must have under 2^48 elements"
      %int0_20 = torch.constant.int 0
      %int0_21 = torch.constant.int 0
      %int281474976710656_22 = torch.constant.int 281474976710656
      %int1_23 = torch.constant.int 1
      %29 = torch.aten.slice.Tensor %26, %int0_20, %int0_21, %int281474976710656_22, %int1_23 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
      %int0_24 = torch.constant.int 0
      %int0_25 = torch.constant.int 0
      %int281474976710656_26 = torch.constant.int 281474976710656
      %int1_27 = torch.constant.int 1
      %30 = torch.aten.slice.Tensor %29, %int0_24, %int0_25, %int281474976710656_26, %int1_27 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
      torch.prim.Loop.condition %24, iter(%30, %19, %25 : !torch.vtensor<[?],f32>, !torch.int, !torch.int)
    } : (!torch.int, !torch.bool, !torch.vtensor<[?],f32>, !torch.int, !torch.int) -> (!torch.vtensor<[?],f32>, !torch.int, !torch.int)
    %int4 = torch.constant.int 4
    %15 = torch.prim.ListConstruct %14#2, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
    %16 = torch.aten.view %14#0, %15 : !torch.vtensor<[?],f32>, !torch.list<int> -> !torch.vtensor<[?,4],f32>
    return %16 : !torch.vtensor<[?,4],f32>
  }
}

