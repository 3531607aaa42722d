"""Exports equal PyTorch on values unlike the example, or are refused."""

import logging
import warnings

import pytest
from edge_values import EXAMPLE, FEEDS, differences, exported, scripted

from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.frontends.pytorch.comparison import compare_export
from torch_mlir_fixup.frontends.pytorch.exporter_warnings import heeded

DIVISION = [
    "x // y",
    "i // j",
    "i // 2.5",
    "i.int() // 3",
    "torch.div(i, j, rounding_mode='floor')",
    "torch.div(i, j, rounding_mode='trunc')",
    "torch.div(x, y, rounding_mode='trunc')",
    "x % y",
    "i % -3",
    "x + (x.size(0) - 7) // 2",
    "x.reshape(x.size(0) * 4 // 2, 2)",
]
FUNCTIONS = [
    "x.log1p() * 1e9",
    "F.logsigmoid(x)",
    "torch.atan2(x, y)",
    "x.logit(1e-3)",
    "x.sign()",
    "x.clamp(min=0)",
    "x.clamp(-1, 1).clamp(2, 3)",
    "x / (y.abs() + 1e-9)",
    "x * 1.000005 - x",
]
REDUCTIONS = [
    "x.any(1)",
    "b.any(0)",
    "i.all(1)",
    "x.max()",
    "x.amin(1)",
    "x.argmax()",
    "x.min(1)[1]",
    "x.mean(0)",
    "x.diagonal(-2)",
    "F.max_pool1d(x.clamp(min=-9)[None], 2)",
]
ONLY_SCRIPTED = [
    "x + int((x.size(0) - 8) / 3)",
    "x + int(x.size(0) * 2.25 * 0.7)",
    "i >> j.abs() * 9",
    "i.int() >> 2",
    "F.softplus(x, 2.0, 1.0)",
    "F.hardshrink(x)",
    "F.softshrink(x)",
    "F.cosine_similarity(x, y)",
    "F.binary_cross_entropy_with_logits(x, b.float(), reduction='none')",
    "F.binary_cross_entropy_with_logits(x, b.float(), y.abs(), pos_weight=y[0].abs())",
    "F.kl_div(x, y.abs(), reduction='none')",
    "torch.baddbmm(x[None], y[None], torch.eye(4)[None], beta=0)",
    "torch.bucketize(x, torch.tensor([-1.0, 0.0, 1.0]))",
    "torch.linspace(0, 1, x.size(0))",
    "x.roll(3, 0)",
    "x.roll(-3)",
    "x.narrow(0, -1, 1)",
    "torch.cat([x, y[:1], y.new_ones(1, 4)]).chunk(3)[-1]",
    "x[k[:, 0] * 0, n[:, 1]]",
    "x.index_add(1, k[0], y, alpha=2)",
    "x.t().index_put([n[0]], y.t(), True)",
    "x.index_put([b], torch.tensor(2.0), True)",
    "x + int(x[0, 0].nan_to_num().clamp(-9, 9))",
    "x + x.size(0) ** -1",
]
ONLY_EXPORTED = [
    "x + torch.sym_int((x.size(0) - 8) / 3)",
    "x + torch.sym_int(x.size(0) * 2.25 * 0.7)",
    "x + x.size(0) * 0.5",
    "x.expm1() * 1e9",
    "torch.logaddexp(x, y)",
    "torch.logaddexp2(x, y)",
    "torch.xlogy(x, y)",
    "torch.heaviside(x, y)",
    "torch.isclose(x, y)",
    "x.any([0, 1])",
    "x.scatter_reduce(1, k, y, 'amax')",
    "x.scatter_reduce(1, k, y, 'sum', include_self=False)",
    "x",
]


@pytest.mark.parametrize(("save", "others"), [(scripted, ONLY_SCRIPTED), (exported, ONLY_EXPORTED)])
def test_exports_equal_pytorch(save, others, tmp_path):
    expressions = DIVISION + FUNCTIONS + REDUCTIONS + others
    assert differences(save(expressions, tmp_path), expressions, tmp_path) == {}


@pytest.mark.parametrize("save", [scripted, exported])
def test_a_query_with_no_key_gives_zeros(save, tmp_path):
    masks = ["b[:, :1] & b[:, 1]", "(b[:, :1] & b[:, 1]).float().log()"]
    call = "F.scaled_dot_product_attention(x[None, None], y[None, None], y[None, None], {})"
    expressions = [call.format(mask) for mask in masks]
    found = differences(save(expressions, tmp_path), expressions, tmp_path)
    # PyTorch's own kernels disagree on which rows a score that is not finite spoils.
    finite = FEEDS.keys() - {"huge", "infinite", "nan", "empty"}
    assert [feed for feeds in found.values() for feed in feeds if feed in finite] == []


@pytest.mark.parametrize(
    ("save", "expression", "op"),
    [
        (scripted, "x[None][:, b]", "aten::index"),
        (scripted, "x.index_put([b[:, 0], k[0, :1]], torch.tensor(1.0), True)", "aten::index_put"),
        (exported, "x.scatter_reduce(1, k, y, 'mean')", "aten::scatter_reduce"),
        (exported, "x.logcumsumexp(1)", "aten::logcumsumexp"),
    ],
)
def test_what_has_no_translation_is_refused(save, expression, op, tmp_path):
    with pytest.raises(Refusal, match=rf"(?s){op}\b.*way out"):
        save([expression], tmp_path).export(tmp_path / "model.onnx", ["y"])


def test_an_index_past_its_axis_does_not_reach_the_next_row(tmp_path):
    scripted(["x[k[:, 0] * 0, k[:, 1]]"], tmp_path).export(tmp_path / "model.onnx", ["z"])
    with pytest.raises(FixupError, match="out of"):
        compare_export(tmp_path / "model.onnx", EXAMPLE | {"k": EXAMPLE["k"] + 4}, [], [])


@pytest.mark.parametrize("warn", [warnings.warn, logging.getLogger("torch.onnx.any").warning])
def test_warnings_are_heeded(warn):
    with pytest.raises(Refusal, match="aten::new may be incorrect"), heeded([]):
        warn("The export of aten::new may be incorrect")
    with heeded(notes := []):
        warn("This is slow")
        warn("torchvision is not installed")
    assert notes == ["PyTorch's exporter warns: This is slow"]


def test_guards_on_sizes_are_noted(tmp_path):
    [note] = exported(["x + 1 if x.size(0) % 2 else x"], tmp_path).review()
    assert "does not check them" in note
    assert "% 2" in note
