"""The forms of Resize whose integers we cannot give exactly. The table has the others."""

import pytest

from decompositions.row import Row
from decompositions.table.exact_integers import PLANES, SIZES, resize
from support.running import assert_same, parse, run_compiled, run_ort, to_mlir
from torch_mlir_fixup.errors import Refusal

INEXACT = [
    'mode = "cubic"',
    'mode = "linear", antialias = 1',
    'mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"',
]


@pytest.mark.parametrize("options", INEXACT)
def test_is_refused(options):
    text = (
        f"m (uint8[1,1,4,4] x) => (y) <int64[4] s = {{1, 1, 3, 7}}> {{ y = Resize <{options}> (x, , , s) }}"
    )
    with pytest.raises(Refusal, match="cast to float"):
        to_mlir(parse(text, 19))


def test_stays_exact_on_a_processor_that_fuses_products_into_sums():
    row = Row("resize", resize("uint8", "N,2,H,W", SIZES), runs=PLANES)
    model, feeds = row.model(), row.feeds()
    for got, want in zip(run_compiled(model, feeds, iree_flags=[]), run_ort(model, feeds)):
        assert_same(got, want)
