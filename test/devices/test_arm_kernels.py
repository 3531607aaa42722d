"""Our kernels on ARM, in the emulator. Its time says nothing, so instructions are counted."""

import re

import pytest

from decompositions.row import Row, one
from decompositions.table import kernels, kernels_other
from devices.machines import ARM, ARM_WITH_I8MM, assert_right_on
from support.running import assert_same
from torch_mlir_fixup.compiler import compile_model

NAMES = ("weight-panels", "conv-by-product", "conv-by-taps", "integer-product", "packed-product")
ROWS = [row for row in kernels.ROWS + kernels_other.ROWS if row.name in NAMES and not row.declines]


def check(machine, row):
    feeds = [feed for feed in row.feeds() if all(array.size for array in feed.values())]
    assert_right_on(machine, row.model(), feeds[:2] + feeds[-2:], lambda got, want: same(got, want, row))


def same(got, want, row):
    assert_same([a.view(b.dtype) for a, b in zip(got, want, strict=True)], want, row.tolerance)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_with_sdot(row):
    check(ARM, row)


@pytest.mark.parametrize("row", [row for row in ROWS if row.name == "integer-product"])
def test_with_smmla(row):
    check(ARM_WITH_I8MM, row)


@pytest.mark.parametrize(
    ("machine", "operands", "op", "instruction", "products", "least"),
    [
        (ARM, "float[N,256] x, float[256,64] W", "MatMul", "fmla", 4, 2),
        (ARM, "uint8[N,256] x, int8[256,64] W", "MatMulInteger", "sdot", 16, 8),
        (ARM_WITH_I8MM, "uint8[N,256] x, int8[256,64] W", "MatMulInteger", "smmla", 32, 12),
    ],
)
def test_multiply_adds_for_each_instruction(machine, operands, op, instruction, products, least, tmp_path):
    flags = [*machine.flags, f"--iree-hal-dump-executable-intermediates-to={tmp_path}"]
    compile_model(Row("", one(op, operands)).model(), iree_flags=flags).close()
    [listing] = tmp_path.glob("*.s")
    blocks = [
        re.findall(r"(?m)^\t([a-z]\w*)", block) for block in re.split(r"\n\.LBB|\tb\.", listing.read_text())
    ]
    best = max(block.count(instruction) * products / len(block) for block in blocks if block)
    print(f"{instruction}: {best:.1f} multiply-adds for each instruction of its loop")
    assert best >= least
