"""The flags of `iree-compile`, and the processor that they stand for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from torch_mlir_fixup.backends.iree.tool import run_iree_compile
from torch_mlir_fixup.errors import UpstreamChanged
from torch_mlir_fixup.runtime.processors import Processor

THIS_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
_OTHER_TARGETS = {"--iree-hal-target-backends", "--iree-hal-target-device"}
_OTHER_CPUS = {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}


def flag_name(flag: str) -> str:
    return flag.partition("=")[0]


def all_flags(needed: Sequence[str], given: Sequence[str]) -> list[str]:
    """This machine's CPU and the flags that the model needs, unless the user's say otherwise."""
    taken = set(map(flag_name, given))
    if taken & _OTHER_TARGETS:
        taken |= {"--iree-hal-target-device", "--iree-hal-local-target-device-backends"}
        if "--iree-hal-target-device=local" in given:
            taken.discard("--iree-hal-local-target-device-backends")
    if taken & _OTHER_CPUS:
        taken.add("--iree-llvmcpu-target-cpu")
    return [flag for flag in (*THIS_CPU, *needed) if flag_name(flag) not in taken] + list(given)


def processor_of(given: Sequence[str]) -> Processor | None:
    """The CPU that the user's flags compile for. None for another device, or for several."""
    return _ask_for_the_processor(
        tuple(all_flags([], [flag for flag in given if "target" in flag_name(flag)]))
    )


@cache
def _ask_for_the_processor(flags: tuple[str, ...]) -> Processor | None:
    module = run_iree_compile([*flags, "--compile-to=preprocessing", "-"], b"module {}").decode()
    backends = re.findall(r'#hal\.executable\.target<"([\w-]+)"', module)
    if not backends:
        raise UpstreamChanged("iree-compile no longer shows what it compiles for")
    if backends != ["llvm-cpu"]:
        return None
    triple = re.search(r'target_triple = "([^"]*)"', module)
    features = re.search(r'cpu_features = "([^"]*)"', module)
    if not triple or not features:
        raise UpstreamChanged("iree-compile no longer shows which processor it compiles for")
    # Of two entries for one feature, the last counts.
    signs = {entry[1:]: entry[0] for entry in features[1].split(",") if entry}
    return Processor.of(triple[1], [name for name, sign in signs.items() if sign == "+"])
