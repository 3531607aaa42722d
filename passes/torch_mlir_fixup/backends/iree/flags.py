"""The flags of `iree-compile`, and the device that they stand for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from torch_mlir_fixup.backends.iree.tool import run_iree_compile
from torch_mlir_fixup.devices.gpus import OPTIONAL_NUMBERS, Gpu
from torch_mlir_fixup.errors import FixupError, UpstreamChanged
from torch_mlir_fixup.runtime.processors import Processor

THIS_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]
_OTHER_TARGETS = {"--iree-hal-target-backends", "--iree-hal-target-device"}
_OTHER_CPUS = {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}
_NUMBERS = re.compile(r"compute = +([\w|]+), storage = +([\w|]+)")
_EVERY_NUMBER = "compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8"


def flag_name(flag: str) -> str:
    return flag.partition("=")[0]


def all_flags(needed: Sequence[str], given: Sequence[str]) -> list[str]:
    """This machine's CPU and the flags that the model needs, unless the user's say otherwise."""
    taken = set(map(flag_name, given))
    if taken & _OTHER_TARGETS:
        taken.add("--iree-hal-target-device")
        if "--iree-hal-target-device=local" not in given:
            taken.add("--iree-hal-local-target-device-backends")
    if taken & _OTHER_CPUS:
        taken.add("--iree-llvmcpu-target-cpu")
    return [flag for flag in (*THIS_CPU, *needed) if flag_name(flag) not in taken] + list(given)


def processor_of(given: Sequence[str]) -> Processor | None:
    """The CPU that the user's flags compile for. None for another device, or for several."""
    module = _devices(given)
    if _backends(module) != ["llvm-cpu"]:
        return None
    triple = re.search(r'target_triple = "([^"]*)"', module)
    features = re.search(r'cpu_features = "([^"]*)"', module)
    if not triple or not features:
        raise UpstreamChanged("iree-compile no longer shows which processor it compiles for")
    # Of two entries for one feature, the last counts.
    signs = {entry[1:]: entry[0] for entry in features[1].split(",") if entry}
    return Processor.of(triple[1], [name for name, sign in signs.items() if sign == "+"])


def gpu_of(given: Sequence[str]) -> Gpu | None:
    """The GPU that the user's flags compile for. None for a CPU, or for several devices."""
    module = _devices(given)
    drivers = re.findall(r'#hal\.device\.target<"([\w-]+)"', module)
    if len(_backends(module)) > 1:
        if flawed := [driver for driver in drivers if Gpu(driver).defects]:
            raise FixupError(f"a module for {flawed[0]} serves one device; compile a module for each")
        return None
    if drivers == ["local"]:
        return None
    architecture, numbers = re.search(r'arch = "([^"]*)"', module), _NUMBERS.search(module)
    if not architecture or not numbers:
        if Gpu(drivers[0]).defects:
            raise UpstreamChanged("iree-compile no longer shows which numbers a GPU has")
        return Gpu(drivers[0])
    lacks = OPTIONAL_NUMBERS.difference(numbers[1].replace("fp", "f").replace("int", "i").split("|"))
    unstored = {number for number in OPTIONAL_NUMBERS if f"b{number[1:]}" not in numbers[2].split("|")}
    size = re.search(r"subgroup_size_choices = \[(\d+)\]", module)
    shuffles = drivers == ["vulkan"] and bool(re.search(r"subgroup = +[\w|]*shuffle", module))
    return Gpu(drivers[0], architecture[1], lacks, lacks | unstored, int(size[1]) if size else 0, shuffles)


def with_every_number(flags: Sequence[str]) -> list[str]:
    """The same flags, for a GPU that differs only in that it lacks no type of number."""
    device = re.search(r'(#hal\.device\.target<".*>) : !hal\.device', _devices(flags))
    if not device:
        raise UpstreamChanged("iree-compile no longer shows what it compiles for")
    others = [flag for flag in flags if flag_name(flag) not in _OTHER_TARGETS]
    return [*others, f"--iree-hal-target-device=gpu={_NUMBERS.sub(_EVERY_NUMBER, device[1])}"]


def _devices(given: Sequence[str]) -> str:
    """An empty module, in which IREE has spelt out the devices."""
    return _empty_module(tuple(all_flags([], [flag for flag in given if "target" in flag_name(flag)])))


@cache
def _empty_module(flags: tuple[str, ...]) -> str:
    spelt_out = ["--compile-to=preprocessing", "--mlir-print-local-scope"]
    return run_iree_compile([*flags, *spelt_out, "-"], b"module {}").decode()


def _backends(module: str) -> list[str]:
    if not (backends := re.findall(r'#hal\.executable\.target<"([\w-]+)"', module)):
        raise UpstreamChanged("iree-compile no longer shows what it compiles for")
    return backends
