"""Defects of upstream that no row of the table shows. Each test fails once its workaround can go."""

import re

import pytest

from support.running import lower, parse, to_mlir
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.lowering.pipelines import PIPELINES


def test_reciprocal_still_stops_the_run():
    """IREE drops an assertion inside a kernel, and other backends keep it."""
    model = parse("m (float[8] x) => (y) {y = Reciprocal(x)}")
    ours, stock = (
        lower(lower(to_mlir(model, skip=skip)), PIPELINES["linalg"]) for skip in ([], ["reciprocal"])
    )
    assert ("cf.assert" in ours, "cf.assert" in stock) == (False, True)


def test_iree_still_divides_by_the_zeros_past_the_end(tmp_path):
    model = parse("m (int32[N] a, int32[N] b) => (y) {y = Div(a, b)}")
    flags = ["--iree-llvmcpu-target-cpu=x86-64-v3", f"--iree-hal-dump-executable-intermediates-to={tmp_path}"]
    compile_model(model, skip=["vector-division", "data-checks", "fuse"], iree_flags=flags).close()
    [code] = (path.read_text() for path in tmp_path.glob("*.optimized.ll"))
    # A last vector is loaded lane by lane into zeros, and is then divided as a whole.
    assert re.search(r"masked\.load.*zeroinitializer|phi <\d+ x i32> .*zeroinitializer", code)
    assert re.search(r"(?s)= sdiv <\d+ x i32>.*masked\.store", code)


def test_iree_still_cannot_split_a_product_of_integers_for_a_gpu():
    model = parse("m (uint8[N,1536] x, int8[1536,384] w) => (y) {y = MatMulInteger(x, w)}")
    gpu = ["--iree-hal-target-device=cuda", "--iree-cuda-target=sm_80"]
    assert not compile_model(model, iree_flags=gpu).report.notes
    with pytest.raises(FixupError, match="failed to distribute"):
        compile_model(model, iree_flags=gpu, skip=["byte-product"])
