"""Ops that upstream lacks or gets wrong, written in plainer ones. Only the names in `__all__` are public.

The folders go by whose gap they close. `sets.py` says in which order their files are tried.
"""

from torch_mlir_fixup.build.conditions import require
from torch_mlir_fixup.build.loops import scan
from torch_mlir_fixup.build.tensors import op
from torch_mlir_fixup.decompositions.framework.registry import decomposes

__all__ = ["decomposes", "op", "require", "scan"]
