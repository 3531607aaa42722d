// A transform script that `iree-compile` runs on each executable.
//
// IREE's runtime has the processor flush subnormal floats to zero while a kernel runs, and has no switch for that.
// So each kernel turns the flushing off when it starts, and on again when it ends. No transform makes an op
// of our choice, but one makes a call, and another replaces that.
module attributes {transform.with_named_sequence} {
  // Bits 6 and 15 of MXCSR. It can only be read into memory, for which this steps over the red zone.
  transform.named_sequence @on_x86_64(%function: !transform.any_op {transform.readonly}) {
    %spans = transform.structured.match ops{["hal.interface.binding.subspan"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %return = transform.structured.match ops{["func.return"]} in %function
      : (!transform.any_op) -> !transform.any_op
    // A split crashes unless it gets an op for each of its results.
    %places = transform.merge_handles %spans, %return, %return : !transform.any_op
    %first, %others = "transform.split_handle"(%places) <{overflow_result = 1}>
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %last = transform.structured.match ops{["func.return"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %start = transform.func.cast_and_call %function before %first
      : (!transform.any_op, !transform.any_op) -> !transform.any_op
    %end = transform.func.cast_and_call %function before %last
      : (!transform.any_op, !transform.any_op) -> !transform.any_op
    transform.structured.replace %start {
      llvm.inline_asm has_side_effects
        "lea -136(%rsp), %rsp; stmxcsr (%rsp); andl $$0x7FBF, (%rsp); ldmxcsr (%rsp); lea 136(%rsp), %rsp",
        "~{memory},~{flags}" : () -> ()
    } : (!transform.any_op) -> !transform.any_op
    transform.structured.replace %end {
      llvm.inline_asm has_side_effects
        "lea -136(%rsp), %rsp; stmxcsr (%rsp); orl $$0x8040, (%rsp); ldmxcsr (%rsp); lea 136(%rsp), %rsp",
        "~{memory},~{flags}" : () -> ()
    } : (!transform.any_op) -> !transform.any_op
    transform.yield
  }

  // Bits 19 and 24 of FPCR.
  transform.named_sequence @on_arm_64(%function: !transform.any_op {transform.readonly}) {
    %spans = transform.structured.match ops{["hal.interface.binding.subspan"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %return = transform.structured.match ops{["func.return"]} in %function
      : (!transform.any_op) -> !transform.any_op
    // A split crashes unless it gets an op for each of its results.
    %places = transform.merge_handles %spans, %return, %return : !transform.any_op
    %first, %others = "transform.split_handle"(%places) <{overflow_result = 1}>
      : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %last = transform.structured.match ops{["func.return"]} in %function
      : (!transform.any_op) -> !transform.any_op
    %start = transform.func.cast_and_call %function before %first
      : (!transform.any_op, !transform.any_op) -> !transform.any_op
    %end = transform.func.cast_and_call %function before %last
      : (!transform.any_op, !transform.any_op) -> !transform.any_op
    transform.structured.replace %start {
      llvm.inline_asm has_side_effects
        "mrs x9, fpcr; and x9, x9, #~0x80000; and x9, x9, #~0x1000000; msr fpcr, x9",
        "~{memory},~{x9}" : () -> ()
    } : (!transform.any_op) -> !transform.any_op
    transform.structured.replace %end {
      llvm.inline_asm has_side_effects
        "mrs x9, fpcr; orr x9, x9, #0x80000; orr x9, x9, #0x1000000; msr fpcr, x9",
        "~{memory},~{x9}" : () -> ()
    } : (!transform.any_op) -> !transform.any_op
    transform.yield
  }

  transform.named_sequence @__transform_main(%executable: !transform.any_op {transform.readonly}) {
    %embedded_x86_64 = transform.structured.match attributes {sym_name = "embedded_elf_x86_64"} in %executable
      : (!transform.any_op) -> !transform.any_op
    %system_x86_64 = transform.structured.match attributes {sym_name = "system_elf_x86_64"} in %executable
      : (!transform.any_op) -> !transform.any_op
    %x86_64 = transform.merge_handles %embedded_x86_64, %system_x86_64 : !transform.any_op
    transform.foreach %x86_64 : !transform.any_op {
    ^bb0(%variant: !transform.any_op):
      %functions = transform.structured.match ops{["func.func"]} in %variant
        : (!transform.any_op) -> !transform.any_op
      transform.foreach %functions : !transform.any_op {
      ^bb0(%function: !transform.any_op):
        transform.include @on_x86_64 failures(propagate) (%function) : (!transform.any_op) -> ()
      }
    }
    %embedded_arm_64 = transform.structured.match attributes {sym_name = "embedded_elf_arm_64"} in %executable
      : (!transform.any_op) -> !transform.any_op
    %system_arm_64 = transform.structured.match attributes {sym_name = "system_elf_arm_64"} in %executable
      : (!transform.any_op) -> !transform.any_op
    %arm_64 = transform.merge_handles %embedded_arm_64, %system_arm_64 : !transform.any_op
    transform.foreach %arm_64 : !transform.any_op {
    ^bb0(%variant: !transform.any_op):
      %functions = transform.structured.match ops{["func.func"]} in %variant
        : (!transform.any_op) -> !transform.any_op
      transform.foreach %functions : !transform.any_op {
      ^bb0(%function: !transform.any_op):
        transform.include @on_arm_64 failures(propagate) (%function) : (!transform.any_op) -> ()
      }
    }
    transform.yield
  }
}
