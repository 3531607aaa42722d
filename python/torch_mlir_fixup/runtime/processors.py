"""The processor that a module is compiled for, and whether this machine is one."""

from __future__ import annotations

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
    "fullfp16": ("ASIMDHP", "asimdhp"),
    "dotprod": ("ASIMDDP", "asimddp"),
    "fp16fml": ("ASIMDFHM", "asimdfhm"),
    "sve": ("SVE", "sve"),
    **{name: (None, name) for name in ("sve2", "sme", "i8mm", "bf16")},
}
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Processor:
    """`features` are spelt as in LLVM."""

    architecture: str
    features: tuple[str, ...]

    @staticmethod
    def of(triple: str, features: list[str]) -> Processor:
        return Processor(_architecture(triple.partition("-")[0]), tuple(sorted(_FEATURES.keys() & features)))

    def why_not_here(self) -> str | None:
        """Why its code cannot run on this machine, if so."""
        here = this_processor()
        if self.architecture != here.architecture:
            return f"it is compiled for {self.architecture}, and this machine is {here.architecture}"
        if missing := [name for name in self.features if _has(name) is False]:
            return f"it needs {', '.join(missing)}, which this processor lacks"
        return None


def this_processor() -> Processor:
    return Processor.of(platform.machine(), [name for name in _FEATURES if _has(name)])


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
    path = Path("/proc/cpuinfo")
    line = re.search(r"(?m)^(?:flags|Features)\s*:(.*)$", path.read_text()) if path.exists() else None
    return frozenset(line[1].split() if line else ())
