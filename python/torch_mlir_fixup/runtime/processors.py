"""The processor that a module is compiled for, and whether this machine is one."""

from __future__ import annotations

import hashlib
import platform
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found, unused-ignore]

# The features whose instructions LLVM picks by itself, each as NumPy and as Linux name it. NumPy asks the
# processor on every system, but does not know them all.
_FEATURES: dict[str, tuple[str | None, str]] = {
    "sse3": ("SSE3", "pni"),
    "ssse3": ("SSSE3", "ssse3"),
    "sse4.1": ("SSE41", "sse4_1"),
    "sse4.2": ("SSE42", "sse4_2"),
    "popcnt": ("POPCNT", "popcnt"),
    "lzcnt": ("LZCNT", "abm"),
    "bmi": ("BMI", "bmi1"),
    "fma": ("FMA3", "fma"),
    **{
        name: (name.upper(), name) for name in ("avx", "avx2", "bmi2", "movbe", "f16c", "fma4", "xop", "gfni")
    },
    **{f"avx512{name}": (f"AVX512{name.upper()}", f"avx512{name}") for name in ("f", "cd", "vl", "bw", "dq")},
    **{f"avx512{name}": (f"AVX512{name.upper()}", f"avx512{name}") for name in ("ifma", "vbmi")},
    **{
        f"avx512{name}": (f"AVX512{name.upper()}", f"avx512_{name}")
        for name in ("vnni", "vbmi2", "bitalg", "vpopcntdq", "bf16", "fp16")
    },
    "sse4a": (None, "sse4a"),
    "tbm": (None, "tbm"),
    "avxvnni": (None, "avx_vnni"),
    "avx512vp2intersect": (None, "avx512_vp2intersect"),
    **{name: (None, name) for name in ("adx", "cx16", "vaes", "vpclmulqdq")},
    "fullfp16": ("ASIMDHP", "asimdhp"),
    "dotprod": ("ASIMDDP", "asimddp"),
    "fp16fml": ("ASIMDFHM", "asimdfhm"),
    "sve": ("SVE", "sve"),
    **{name: (None, name) for name in ("sve2", "sme", "i8mm", "bf16")},
}
# Linux need not list these where they exist, so the machine that compiled for them vouches for them too.
_UNLISTED = {
    **dict.fromkeys(("egpr", "ndd", "nf", "ccmp", "cf", "zu", "ppx", "push2pop2"), "apx"),
    **{f"avx{name}": f"avx_{name}" for name in ("ifma", "neconvert")},
    **{f"avxvnni{name}": f"avx_vnni_{name}" for name in ("int8", "int16")},
    "avx10.2": "avx10_2",
    "movrs": "movrs",
}
_FEATURES |= {name: (None, linux_name) for name, linux_name in _UNLISTED.items()}
# The lines of /proc/cpuinfo that tell two kinds of processor apart.
_IDENTITY = r"(?m)^(?:vendor_id|cpu family|model|CPU implementer|CPU part|flags|Features)\s*:.*$"
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Processor:
    """`features` are spelt as in LLVM."""

    architecture: str
    features: tuple[str, ...]
    # The `machine_kind` that is known to have all of them.
    seen_on: str = ""

    @staticmethod
    def of(triple: str, features: list[str]) -> Processor:
        return Processor(_architecture(triple.partition("-")[0]), tuple(sorted(_FEATURES.keys() & features)))

    def why_not_here(self) -> str | None:
        """Why its code cannot run on this machine, if so."""
        here = this_processor()
        if self.architecture != here.architecture:
            return f"it is compiled for {self.architecture}, and this machine is {here.architecture}"
        if self.seen_on == machine_kind():
            return None
        if missing := [name for name in self.features if _has(name) is False]:
            return f"it needs {', '.join(missing)}, which this processor lacks"
        return None


def this_processor() -> Processor:
    return Processor.of(platform.machine(), [name for name in _FEATURES if _has(name)])


@cache
def machine_kind() -> str:
    """Equal on two machines only if `--iree-llvmcpu-target-cpu=host` means the same on both."""
    lines = sorted(set(re.findall(_IDENTITY, _cpuinfo())))
    known_to_numpy = sorted(name for name, is_present in __cpu_features__.items() if is_present)
    facts = [platform.machine(), lines or platform.processor(), known_to_numpy]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _architecture(name: str) -> str:
    return _ARCHITECTURES.get(name.lower(), name.lower())


def _has(feature: str) -> bool | None:
    """None where nothing tells."""
    numpy_name, linux_name = _FEATURES.get(feature, (None, feature))
    if numpy_name in __cpu_features__:
        return bool(__cpu_features__[numpy_name])
    return linux_name in _linux_features() if _linux_features() else None


@cache
def _linux_features() -> frozenset[str]:
    line = re.search(r"(?m)^(?:flags|Features)\s*:(.*)$", _cpuinfo())
    return frozenset(line[1].split() if line else ())


@cache
def _cpuinfo() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""
