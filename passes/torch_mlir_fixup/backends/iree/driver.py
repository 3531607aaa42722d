"""A program in place of `iree-compile`, which edits the module between its phases.

Several runs of that tool would do, but each file between them holds all weights as text.
"""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

from iree.compiler import api, ir
from iree.compiler.api import ctypes_dl

from torch_mlir_fixup.backends.iree import NO_CONST_EVAL
from torch_mlir_fixup.backends.iree.allocations import allocate_on_host
from torch_mlir_fixup.backends.iree.assertions import outline_assertions
from torch_mlir_fixup.backends.iree.kernel_bodies import put_back_bodies, take_out_bodies
from torch_mlir_fixup.backends.iree.lookups import look_up_kernels_once
from torch_mlir_fixup.backends.iree.register_remedies import protect_registers
from torch_mlir_fixup.backends.iree.stack import grow_stack_before_waits
from torch_mlir_fixup.backends.iree.submissions import submit_one_by_one


def main() -> bool:
    """Its arguments are flags, and then `SOURCE -o TARGET`."""
    *flags, source, _, target = sys.argv[1:]
    ctypes_dl._initializeGlobalCL("iree-compile", *flags)
    session = api.Session()
    context, invocation = session.context, session.invocation()
    invocation.enable_console_diagnostics()
    if not invocation.parse_source(api.Source.open_file(session, source)):
        return False
    module = invocation.export_module()
    with context, ir.Location.unknown():
        bodies = take_out_bodies(module) if NO_CONST_EVAL in flags else []
        if bodies and not _run(invocation, "start", "stream"):
            return False
        put_back_bodies(module, bodies)
        if not _run(invocation, "stream" if bodies else "start", "hal"):
            return False
        allocate_on_host(module, rounds_up=True)
        submit_one_by_one(module)
        look_up_kernels_once(module)
        outline_assertions(module)
        grow_stack_before_waits(module)
        if not _run(invocation, "hal", "end"):
            return False
        protect_registers(module)
    with api.Output.open_file(target) as output:
        invocation.output_vm_bytecode(output)
        output.keep()
    # To free the module op by op takes as long as some phases.
    os._exit(0)


def _run(invocation: Any, first: str, last: str) -> bool:
    """Only IREE's C interface names the phases."""
    library: Any = ctypes_dl._dylib
    handle = ctypes.c_void_p(invocation._inv_p)
    library.ireeCompilerInvocationSetCompileFromPhase(handle, first.encode())
    library.ireeCompilerInvocationSetCompileToPhase(handle, last.encode())
    return bool(invocation.execute())


if __name__ == "__main__":
    sys.exit(not main())
