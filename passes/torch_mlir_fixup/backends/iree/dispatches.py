"""Reads the kernels that IREE has formed, from the sources that it dumps in generic form."""

from __future__ import annotations

import re
from pathlib import Path

from torch_mlir_fixup.backends.iree.tool import NAME
from torch_mlir_fixup.devices.gpus import Gpu
from torch_mlir_fixup.errors import UpstreamChanged
from torch_mlir_fixup.native import NativeFailure, unescaped

DUMP_FLAG = "--iree-hal-dump-executable-sources-to"
# IREE compiles past these, and its runtime then refuses the module.
_LIMITS = {"constants": 64, "bindings": 32}
_WORKLOAD = re.compile(r'workgroup_count_from_slice"\(([^)]*)\)')
# The region that counts the workgroups takes sizes.
_SIZED = re.compile(r"!hal\.device\b.*: index\b")
_LAYOUT = re.compile(
    r'"hal\.executable\.export".*?#hal\.pipeline\.layout<(?:constants = (\d+), )?bindings = \[([^\]]*)\]'
)
_NODE = re.compile(r'loc\("((?:[^"\\]|\\.)*)"[()]')


class RejectedKernel(NativeFailure):
    """`nodes` are the names of all that IREE has fused into it."""

    def __init__(self, reason: str, node: str, nodes: set[str]) -> None:
        super().__init__(NAME, reason, node)
        self.nodes = nodes


def _sources(folder: Path) -> list[str]:
    return [path.read_text(errors="replace") for path in sorted(folder.glob("*.mlir"))]


def _nodes_in(source: str) -> set[str]:
    return set(map(unescaped, _NODE.findall(source)))


def repeats_a_workload(folder: Path) -> bool:
    """The trace of the defect `whole-workloads` of `passes/workarounds/iree_defects.py`."""
    sources = _sources(folder)
    workloads = [found.split(", ") for source in sources for found in _WORKLOAD.findall(source)]
    if not workloads and any("linalg.generic" in source and _SIZED.search(source) for source in sources):
        raise UpstreamChanged("IREE no longer prints the sizes of its kernels as we read them")
    return any(len(set(sizes)) < len(sizes) for sizes in workloads)


def check_limits(folder: Path, gpu: Gpu | None = None) -> None:
    limits = _LIMITS | ({"constants": gpu.most_constants} if gpu else {})
    reason, nodes = "", set()
    for source in _sources(folder):
        layouts = _LAYOUT.findall(source)
        if not layouts:
            raise UpstreamChanged("IREE no longer prints the arguments of its kernels as we read them")
        for constants, bindings in layouts:
            counts = {"constants": int(constants or 0), "bindings": bindings.count("#hal.pipeline.binding")}
            for kind in (kind for kind, limit in limits.items() if counts[kind] > limit):
                reason = f"a kernel takes {counts[kind]} {kind}, and the runtime at most {limits[kind]}"
                nodes |= _nodes_in(source)
    if reason:
        raise RejectedKernel(reason, min(nodes, default=""), nodes)


def blamed(failure: NativeFailure, folder: Path) -> NativeFailure:
    """The failure, with the nodes of its kernel if it has one."""
    # Once IREE has dumped a kernel, its errors point into that file.
    place = re.search(r"([^/\\]+\.mlir):(\d+)", failure.place)
    if not place or not (path := folder / place[1]).exists():
        return failure
    source = path.read_text(errors="replace")
    node = _node_in_line(source, int(place[2]))
    return RejectedKernel(failure.reason, node, _nodes_in(source)) if node else failure


def node_at(location: str) -> str:
    """The node of an op that was made from a dumped kernel, by its location as MLIR prints it."""
    place = re.search(r'"([^"]+\.mlir)":(\d+)', location)
    if not place or not (path := Path(unescaped(place[1]))).exists():
        return ""
    return _node_in_line(path.read_text(errors="replace"), int(place[2]))


def _node_in_line(source: str, line: int) -> str:
    # The last location is that of the whole kernel, which is its root's.
    names = _NODE.findall(source.splitlines()[line - 1]) or _NODE.findall(source)[-1:]
    return unescaped(names[0]) if names else ""
