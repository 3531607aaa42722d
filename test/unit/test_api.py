import onnx
import pytest
from torch_mlir.passmanager import PassManager

from support.models import CHECKED, TWO_RANKS, UNREPAIRABLE
from support.running import TO_TORCH, assert_same, command, floats, parse, run_iree, run_ort, to_mlir
from torch_mlir_fixup.errors import FixupError, Refusal
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.passes import add_fixup_pass, add_fixup_pipeline
from torch_mlir_fixup.passes.framework.instrumentation import printing, statistics


def manager(module):
    return PassManager("builtin.module", context=module.context)


def test_the_pipeline_mixes_with_native_passes(save):
    module = import_onnx(save(CHECKED))
    report = add_fixup_pipeline(pm := manager(module))
    pm.add(TO_TORCH)
    assert report.decisions == []
    pm.run(module.operation)
    assert [(d.node, d.action, d.proof) for d in report.decisions if d.proof] == [
        ("r", "pruned", "signature")
    ]
    feed = {"x": floats(2, 1, 4)}
    assert_same(run_iree(str(module), [feed])[0], run_ort(parse(CHECKED), [feed])[0])


@pytest.mark.parametrize(
    "options", [{"dims": {"C": 3}}, {"input_shapes": {"x": [None, 3]}}, {"input_shapes": {"x": "?x3"}}]
)
def test_assumptions(options):
    module = import_onnx(parse(TWO_RANKS))
    add_fixup_pipeline(pm := manager(module), strict=True, **options)
    pm.run(module.operation)
    assert "%arg0: !torch.vtensor<[?,3],f32>" in str(module)
    assert "If" not in str(module)


def test_single_passes():
    module = import_onnx(parse(TWO_RANKS))
    pm = manager(module)
    reports = [add_fixup_pass(pm, name) for name in ("fixup-sink-consumers", "fixup-convert-if")]
    pm.run(module.operation)
    assert [len(report.decisions) for report in reports] == [1, 0]
    assert "torch.prim.If" in str(module)
    with pytest.raises(FixupError, match="the passes are"):
        add_fixup_pass(pm, "fixup-nothing")


def test_a_refusal_leaves_the_module_as_it_was():
    module = import_onnx(parse(UNREPAIRABLE))
    before = str(module)
    assert "-> !torch.vtensor<*,f32>" in before
    add_fixup_pipeline(pm := manager(module))
    with pytest.raises(Refusal, match="--dim C=1"):
        pm.run(module.operation)
    assert str(module) == before


def test_dumps_and_reports_are_those_of_the_command(capfd):
    module = import_onnx(parse(CHECKED))
    flags = ["--mlir-print-ir-after", "fixup-prune-branches", "--mlir-print-ir-after-change"]
    done = command("torch-mlir-fixup-opt", "--onnx-fixup-pipeline", *flags, input=str(module))
    add_fixup_pipeline(pm := manager(module), mlir_flags=[*flags, "--mlir-timing", "--mlir-pass-statistics"])
    pm.run(module.operation)
    ours = capfd.readouterr().err
    assert ours.count("IR Dump") == 1
    assert ours.splitlines()[:3] == done.stderr.splitlines()[:3]
    assert "%)    fixup-prune-branches" in ours
    assert "(S) 1 pruned" in " ".join(ours.split())


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--mlir-print-ir-after=prune-branches", "the nearest names are 'fixup-prune-branches'"),
        ("--mlir-print-ir-before", "needs a value"),
        ("--mlir-timings", "the nearest names are 'mlir-timing'"),
        ("--mlir-timing=yes", "true or false"),
        ("--mlir-timing-display=flat", "tree or list"),
    ],
)
def test_a_bad_mlir_flag(flag, message):
    with pytest.raises(FixupError, match=message):
        add_fixup_pipeline(manager(import_onnx(parse(CHECKED))), mlir_flags=[flag])


def test_only_the_stages_that_are_asked_for_are_written(monkeypatch):
    written = []
    snapshot = printing.function_snapshot
    monkeypatch.setattr(printing, "function_snapshot", lambda each: written.append(each) or snapshot(each))
    monkeypatch.delattr(statistics, "_ops")
    for flags, count in (([], 0), (["--mlir-print-ir-before=fixup-assume"], 1)):
        module = import_onnx(parse(CHECKED))
        add_fixup_pipeline(pm := manager(module), mlir_flags=flags)
        pm.run(module.operation)
        assert len(written) == count


def test_a_file_from_the_stock_importer(save, tmp_path):
    model = parse(TWO_RANKS)
    for side in model.graph.node[2].attribute:
        side.g.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    stock = command("torch-mlir-import-onnx", save(model)).stdout
    assert "onnx.If" in stock
    feeds = [{"x": floats(2, 1)}, {"x": floats(2, 3)}]
    for got, want in zip(run_iree(to_mlir(stock), feeds), run_ort(model, feeds)):
        assert_same(got, want)
