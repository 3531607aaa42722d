"""The ops that ONNX dropped with opset 10, and the modes of the old Upsample."""

import pytest

from support.running import assert_repaired_equals_original, assert_same, floats, parse, run_ort, to_onnx
from torch_mlir_fixup.errors import FixupError

ALL = """main (float[N,C,H,W] x) => (a, b, c, d, e, f, g, h, i, j, k) {
    a = ImageScaler <scale = 0.25, bias = [0.1, -0.2]> (x)
    b = Affine <alpha = 2.0, beta = -1.0> (x)
    c = Scale <scale = 3.0> (x)
    d = ParametricSoftplus <alpha = 2.0, beta = 60.0> (x)
    e = ScaledTanh <alpha = 2.0, beta = 0.5> (x)
    f = ThresholdedRelu <alpha = 0.5> (x)
    g = Crop <border = [1, 2, 0, 1]> (x)
    h = Crop <border = [1, 0, 0, 0], scale = [2, 3]> (x)
    i = MeanVarianceNormalization (x)
    j = MeanVarianceNormalization <across_channels = 1, normalize_variance = 0> (x)
    starts = Constant <value = int64[1] {1}> ()
    ends = Constant <value = int64[1] {-1}> ()
    axes = Constant <value = int64[1] {3}> ()
    k = DynamicSlice (x, starts, ends, axes)
}"""


def test_they_equal_onnxruntime_and_fail_where_it_does():
    shapes = [(2, 2, 5, 6), (1, 2, 3, 4), (1, 1, 5, 6), (1, 2, 2, 6), (1, 2, 5, 3)]
    wanted = assert_repaired_equals_original(parse(ALL, 7), [{"x": floats(*shape)} for shape in shapes])
    assert [isinstance(outputs, str) for outputs in wanted] == [False, False, True, True, True]


@pytest.mark.parametrize("shape", [(3, 2), (2, 3, 4), (2, 2, 3, 2, 2)])
def test_normalization_of_other_ranks(shape):
    model = parse(f"main (float{list(shape)} x) => (y) {{y = MeanVarianceNormalization (x)}}", 8)
    feeds = [{"x": floats(*shape) * 1e-6}]
    assert_same(run_ort(to_onnx(model), feeds)[0], run_ort(model, feeds)[0])


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        ("ScaledTanh <alpha = 1.0>", "lacks the attribute 'beta'"),
        ("ImageScaler", "lacks the attribute 'bias'"),
        ("Crop <border = [1, 1]>", "four borders"),
        ('Upsample <mode = "bilinear", scales = [1.0, 1.0, 2.0, 2.0]>', "mode 'bilinear'"),
    ],
)
def test_what_onnxruntime_rejects_is_refused(node, problem):
    with pytest.raises(FixupError, match=problem):
        to_onnx(parse(f"main (float[1,1,2,2] x) => (y) {{y = {node} (x)}}", 7))
