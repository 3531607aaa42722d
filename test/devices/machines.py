"""The devices that can run here, in software or in an emulator."""

import shutil
import subprocess
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from support.running import BIN, assert_same, command, run_ort
from torch_mlir_fixup.checking.running.runners import run_in_worker
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.processes import Worker

_RUNTIME = "iree/_runtime_libs/iree-run-module"
_ARM_RUNTIME = Path(__file__).parents[2] / "build/iree-aarch64" / _RUNTIME
_ARM_ROOT = Path("/usr/aarch64-linux-gnu")


def _need(is_there, packages):
    if not is_there:
        pytest.fail(f"run `apt-get install --no-install-recommends {packages}`", pytrace=False)


@cache
def _has_vulkan():
    return "vulkan://" in command("iree-run-module", "--list_devices=vulkan").stdout


@dataclass(frozen=True)
class Vulkan:
    flags: tuple[str, ...] = ("--iree-hal-target-device=vulkan",)

    def require(self):
        _need(_has_vulkan(), "mesa-vulkan-drivers libvulkan1")

    def run(self, module, function, feeds):
        with closing(Worker("IREE")) as worker:
            return run_in_worker(worker, module, [list(feed.values()) for feed in feeds])


def vulkan_with(compute, storage, subgroup="none"):
    """A GPU with these numbers, and with the subgroups of lavapipe. A named one has larger subgroups."""
    limits = (
        f"compute = {compute}, storage = {storage}, subgroup = {subgroup}, subgroup_size_choices = [8], "
        "max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024, "
        "max_workgroup_memory_bytes = 32768, max_workgroup_counts = [65535, 65535, 65535]"
    )
    gpu = f'#iree_gpu.target<arch = "lavapipe", features = "spirv:v1.6,cap:Shader", wgp = <{limits}>>'
    kernels = (
        f'#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", {{iree_codegen.target_info = {gpu}}}>'
    )
    return Vulkan((f'--iree-hal-target-device=#hal.device.target<"vulkan", [{kernels}]>',))


@dataclass(frozen=True)
class Emulated:
    architecture: str
    flags: tuple[str, ...]
    emulated_cpu: str

    def require(self):
        _need(shutil.which(f"qemu-{self.architecture}"), "qemu-user")
        if self.architecture == "aarch64":
            _need((_ARM_ROOT / "lib/libstdc++.so.6").exists(), "libc6-arm64-cross libstdc++6-arm64-cross")
            assert _ARM_RUNTIME.exists(), "run `make build/iree-aarch64`"

    def run(self, module, function, feeds):
        return [self._call(module, function, feed) for feed in feeds]

    def _call(self, module, function, feed):
        runtime = ["-L", _ARM_ROOT, _ARM_RUNTIME]
        if self.architecture == "x86_64":
            runtime = [next(BIN.parent.glob(f"lib/*/site-packages/{_RUNTIME}"))]
        name, count = function
        inputs = [module.with_name(f"in{index}.npy") for index in range(len(feed))]
        outputs = [module.with_name(f"out{index}.npy") for index in range(count)]
        for path, array in zip(inputs, feed.values()):
            np.save(path, array)
        line = [f"qemu-{self.architecture}", "-cpu", self.emulated_cpu, *runtime, "--device=local-sync"]
        line += [f"--module={module}", f"--function={name}"]
        line += [f"--input=@{path}" for path in inputs] + [f"--output=@{path}" for path in outputs]
        done = subprocess.run(line, capture_output=True, errors="replace", timeout=120)
        assert done.returncode >= 0, f"signal {-done.returncode}: {done.stderr}"
        return done.stderr if done.returncode else [np.load(path) for path in outputs]


# IREE's default has only numbers of 32 bits.
VULKAN = Vulkan()
WITH_EVERY_NUMBER = vulkan_with("fp64|fp32|fp16|int64|int32|int16|int8", "b64|b32|b16|b8")
WITH_ADRENOS_NUMBERS = vulkan_with("fp32|fp16|int32|int16|int8", "b64|b32|b16", "shuffle|arithmetic")
_ARM_FLAGS = ("--iree-llvmcpu-target-triple=aarch64-linux-gnu", "--iree-llvmcpu-target-cpu=neoverse-n1")
ARM = Emulated("aarch64", _ARM_FLAGS, "neoverse-n1")
ARM_WITH_I8MM = Emulated("aarch64", (_ARM_FLAGS[0], "--iree-llvmcpu-target-cpu=neoverse-v1"), "max")
AVX2 = Emulated("x86_64", ("--iree-llvmcpu-target-cpu=x86-64-v3",), "Haswell-v4,check=off")


def run_on(machine, model, feeds):
    """For each feed, the outputs, or the error as a string."""
    machine.require()
    with compile_model(model, iree_flags=list(machine.flags)) as compiled:
        outputs = compiled.report.outputs
        return machine.run(compiled.files()[0], (outputs[0].function, len(outputs)), feeds)


def assert_right_on(machine, model, feeds, same=assert_same):
    """Where the original fails, the module must fail too."""
    for got, want in zip(run_on(machine, model, feeds), run_ort(model, feeds), strict=True):
        if isinstance(want, str):
            assert isinstance(got, str), f"it returns a result where the original fails with: {want}"
        else:
            same(got, want)
