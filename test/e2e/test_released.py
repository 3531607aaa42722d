"""The MLIR in `released` is what commit 31a43a7 wrote for the case of the same name. It stays valid input."""

from pathlib import Path

import pytest

from e2e.test_upstream_defects import case
from support.running import assert_same, run_compiled, run_ort


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("released").glob("*.mlir")), ids=lambda p: p.stem
)
def test_it_compiles_to_the_original(path):
    model, feeds = case(path.stem)
    for got, want in zip(run_compiled(path.read_text(), feeds), run_ort(model, feeds), strict=True):
        assert_same(got, want)
