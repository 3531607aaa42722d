// A transform script for `iree-compile`. It puts a call that does nothing into each entry point,
// which makes IREE leave the freeing of that function's buffers to their reference counts.
module attributes {transform.with_named_sequence} {
  // The barrier keeps the body from being empty, and so the call from being dropped.
  util.func private @fixup_keep_buffers() attributes {inlining_policy = #util.inline.never} {
    %zero = arith.constant 0 : i32
    %unused = util.optimization_barrier %zero : i32
    util.return
  }

  transform.named_sequence @__transform_main(%module: !transform.any_op) {
    %entries = transform.structured.match ops{["util.func"]} attributes {iree.abi.stub} in %module
      : (!transform.any_op) -> !transform.any_op
    %callee = transform.util.import_symbol @fixup_keep_buffers into %module if undefined
      : (!transform.any_op) -> !transform.any_op
    transform.foreach %entries : !transform.any_op {
    ^bb0(%entry: !transform.any_op):
      %returns = transform.structured.match ops{["util.return"]} in %entry
        : (!transform.any_op) -> !transform.any_op
      transform.foreach %returns : !transform.any_op {
      ^bb0(%return: !transform.any_op):
        %call = transform.util.cast_and_call %callee before %return
          : (!transform.any_op, !transform.any_op) -> !transform.any_op
      }
    }
    transform.yield
  }
}
