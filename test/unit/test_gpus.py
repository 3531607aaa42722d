"""What is compiled for a GPU, and what is said without one. `test/devices` runs the modules."""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from support.running import fixup, parse
from torch_mlir_fixup.backends.iree.flags import gpu_of
from torch_mlir_fixup.backends.iree.vulkan import phases
from torch_mlir_fixup.backends.iree.vulkan.waits import wait_on_host
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.runtime.description import Description

VULKAN = "--iree-hal-target-device=vulkan"
MIXED = """main (int64[N] ids, float16[9,8] table, uint8[N,8] mask) => (float16[N,8] y) {
    three = Constant<value=int64 {3}>() rows = Div(ids, three) picked = Gather(table, rows)
    weights = Cast<to=10>(mask) y = Mul(picked, weights)}"""
DOUBLES = 'main (double[N] x) => (double[N] y) {["root"] y = Sqrt(x)}'
GROWING = """main (int64 trips, uint8[N] x) => (float[?] y) {
    first = Cast<to=1>(x)
    y = Loop(trips, "", first) <body = body (int64 i, bool on, float[?] state) => (bool more, float[?] next) {
        more = Identity(on) odd = Softmax(state) next = Concat<axis=0>(state, odd)}>}"""
# SPIR-V's opcodes for a type of number, and its numbers for the capabilities that go with them.
_TYPES = {21: "i", 22: "f"}
_CAPABILITY, _CAPABILITIES = 17, {9: "f16", 10: "f64", 11: "i64", 22: "i16", 39: "i8"}


def numbers_in(binary):
    """The types of number that a SPIR-V file declares, or asks the device for."""
    words, found, place = np.fromfile(binary, np.uint32).tolist(), set(), 5
    while place < len(words):
        length, opcode = divmod(words[place], 2**16)
        if opcode in _TYPES:
            found.add(f"{_TYPES[opcode]}{words[place + 2]}")
        if opcode == _CAPABILITY and words[place + 1] in _CAPABILITIES:
            found.add(_CAPABILITIES[words[place + 1]])
        place += length
    return found


@pytest.mark.parametrize(
    ("name", "kept"),
    [("", set()), ("valhall4", {"f16", "i8"}), ("adreno", {"f16", "i8"}), ("rdna3", {"f16", "i8", "i64"})],
)
def test_kernels_hold_the_numbers_of_their_device(name, kept, tmp_path):
    flags = [VULKAN, f"--iree-hal-dump-executable-intermediates-to={tmp_path}"]
    flags += [f"--iree-hal-dump-executable-binaries-to={tmp_path}"]
    assert not compile_model(
        parse(MIXED), iree_flags=flags + [f"--iree-vulkan-target={name}"] * bool(name)
    ).report.notes
    assert set().union(*map(numbers_in, tmp_path.glob("*.spv"))) == {"i32", "f32", *kept}


def test_no_op_enters_a_vulkan_queue_before_its_fence_is_reached(monkeypatch):
    lines = []

    def recorded(module):
        wait_on_host(module)
        lines.extend(str(module).splitlines())

    monkeypatch.setattr(phases, "wait_on_host", recorded)
    compile_model(parse(GROWING), iree_flags=[VULKAN])
    waited, unset = set(), set()
    for before, line in pairwise(lines):
        if re.search(r"util\.(func|initializer)", line):
            unset.clear()
        unset.update(re.findall(r"(%\w+) = util.null", line))
        if (queued := re.search(r"queue\.(\w+)<.* wait\((%\w+)\)", line)) and queued[2] not in unset:
            assert f"hal.fence.await until([{queued[2]}])" in before
            waited.add(queued[1])
    assert {"execute", "copy"} <= waited
    assert not re.search(r"queue\.(de)?alloca", "".join(lines))


def test_a_gpu_is_read_from_the_flags():
    adreno = gpu_of([VULKAN, "--iree-vulkan-target=adreno"])
    assert (adreno.lacks, adreno.cannot_store) == ({"i64", "f64"}, {"i64", "f64", "i8"})
    assert gpu_of(["--iree-hal-target-backends=vulkan-spirv"]) == gpu_of([VULKAN])
    assert not gpu_of(["--iree-hal-target-device=cuda"]).defects
    assert gpu_of([]) is None
    with pytest.raises(FixupError, match="compile a module for each"):
        gpu_of(["--iree-hal-target-backends=llvm-cpu", "--iree-hal-target-backends=vulkan-spirv"])


@pytest.mark.parametrize("way_out", ["--iree-vulkan-target=rdna3", "--iree-input-demote-f64-to-f32=true"])
def test_a_root_of_float64_is_refused_with_a_way_out(way_out):
    with pytest.raises(Refusal, match=rf"(?s)node 'root'.*float64.*{way_out.partition('=')[0]}"):
        compile_model(parse(DOUBLES), iree_flags=[VULKAN])
    compile_model(parse(DOUBLES), iree_flags=[VULKAN, way_out]).close()


def test_a_dynamic_tensor_at_a_join_needs_fences():
    model = parse("""main (bool c, float[N] x) => (float[?] y) {["pick"] y = If(c) <
        then_branch = yes () => (float[?] a) {a = Concat<axis=0>(x, x)},
        else_branch = no () => (float[?] b) {b = Tanh(x)}>}""")
    with pytest.raises(Refusal, match=r"(?s)If 'pick'.*leave out --strict"):
        compile_model(model, iree_flags=[VULKAN], strict=True)
    assert not any(
        "alignment" in flag for flag in compile_model(model, iree_flags=[VULKAN]).report.iree_flags
    )


def test_a_missing_driver(cli, save, monkeypatch):
    path = save("main (float[N] x) => (float[N] y) {y = Neg(x)}")
    assert "--device=vulkan" in cli(path, VULKAN, "-o", "m.vmfb").stderr
    for variable in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(variable, str(Path("absent.json").resolve()))
    for flags in (["--check-module", "m.vmfb"], [VULKAN, "--check", "-o", "other.vmfb"]):
        assert re.search(
            "compiled for vulkan, and this machine has no such.*install", fixup(path, *flags).stderr
        )
    assert "or write a .vmfb" in cli(path, VULKAN, "--check", "-o", "m.mlir").stderr


def test_a_description_without_a_driver_is_for_the_cpu():
    fields = json.loads(Description([], []).to_json())
    del fields["driver"]
    assert not Description.from_json(json.dumps(fields)).driver


def test_a_reduction_before_a_scalar_condition_compiles_for_a_gpu_with_shuffles():
    model = parse("""m (float[B,T,384] x, int64[N] n) => (y)
        <int64[1] last = {2}, float zero = {0}, int64 one = {1}> {
        total = ReduceSum(x, last) scaled = Div(x, total)
        count = Size(n) is_one = Equal(count, one) y = Where(is_one, scaled, zero)}""")
    flags = [VULKAN, "--iree-vulkan-target=valhall4"]
    assert gpu_of(flags).has_shuffles
    assert not gpu_of([VULKAN]).has_shuffles
    assert not compile_model(model, iree_flags=flags).report.notes
