"""Runs the examples in the docs."""

import doctest
import json
import os
import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import pytest
from torch_mlir.passmanager import PassManager

from support.running import BIN, lower, parse, to_mlir
from torch_mlir_fixup.analysis.rules.call import RULES
from torch_mlir_fixup.devices import cpus
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.fusion import elementwise
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.passes import add_fixup_pass
from torch_mlir_fixup.passes.framework.stages import FLAGS, STAGES, Stage, flag_of
from torch_mlir_fixup.tools.fixup import _parser

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page(name))


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("name", ["getting-started", "commands", "ops"])
def test_the_commands_print_what_is_shown(name):
    examples = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(name, "console")))
    assert examples
    for command, shown in examples:
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert doctest.OutputChecker().check_output(shown, done.stderr, doctest.ELLIPSIS), done.stderr
        assert done.returncode == ("error:" in shown)
    for program in blocks(name, "python"):
        exec(program, {})


def test_the_if_of_the_readme():
    readme = (ROOT / "README.md").read_text()
    command = re.search(r"`(torch-mlir-fixup-opt examples/.*?)`", readme)[1].split()
    texts = Path(command[1]).read_text(), subprocess.check_output(command, text=True)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for shown, text in zip(re.findall(r"(?ms)^```mlir\n(.*?)^```", readme), texts, strict=True):
        assert doctest.OutputChecker().check_output(f"...{shown}...", text, flags), text
    with pytest.raises(FixupError, match="failed to legalize"):
        lower(texts[0])
    assert "torch.operator" not in lower(texts[1])


def test_the_api_example():
    names = {}
    for program in blocks("api", "python"):
        exec(program, names)
    assert names["y"].shape == (2, 4)
    assert "torch.operator" not in str(names["module"])


def test_the_example_op(cli):
    Path("mine.py").write_text(blocks("extending", "python")[0])
    done = cli("examples/custom_op.onnxtxt", "--load", "mine.py", "-o", "model.vmfb")
    assert "1 com.example.Swish" in done.stderr
    assert done.returncode == 0


def test_the_example_of_our_patterns():
    exec(blocks("extending", "python")[2], names := {})
    assert "torch.runtime.assert" in str(names["module"])


def test_the_generated_tables_are_current():
    for path, text in runpy.run_path(ROOT / "docs/make_tables.py")["pages"]().items():
        assert path.read_text() == text, "run python docs/make_tables.py"


def test_every_link_leads_somewhere():
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (path.parent / (file or path.name)).read_text())
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{path.name}: {file}#{anchor}"


def test_the_example_decomposition(cli, save):
    Path("mine.py").write_text(blocks("extending", "python")[1])
    model = """m (float[T,2,3] x, float[1,4,3] w, float[1,4,4] r, float[1,8] b, float[1,2,4] h)
        => (float[T,1,2,4] y, float[1,2,4] z) {y, z = RNN <hidden_size = 4> (x, w, r, b, "", h)}"""
    done = cli(save(model), "--load", "mine.py", "--check", "--report", "report.json")
    assert done.returncode == 0, done.stderr
    assert "plain-rnn" in Path("report.json").read_text()


def test_the_example_pattern(cli, save):
    Path("mine.py").write_text(blocks("extending", "python")[3])
    module = import_onnx(save("m (float[2] x) => (float[2] y) {y = Identity(x)}"))
    add_fixup_pass(pm := PassManager("builtin.module", module.context), "fixup-assume", load=["mine.py"])
    assert "onnx.Identity" in str(module)
    pm.run(module.operation)
    assert "onnx.Identity" not in str(module)


def test_the_examples_of_fusion_are_the_products_own():
    row, rule, machine = blocks("architecture", "python")[:3]
    source = Path(elementwise.__file__).parent
    assert row.partition(" = ")[2].strip() in (source / "elementwise.py").read_text()
    assert rule.replace("(x):", "(x: Tensor) -> Tensor:") in (source / "anchors/spellings.py").read_text()
    assert set(eval(machine, dict(vars(cpus))).tiles) <= {
        tile for each in cpus.MACHINES for tile in each.tiles
    }


def test_the_example_rule(cli, save, monkeypatch):
    monkeypatch.setitem(RULES, "onnx.Det", None)
    exec(blocks("architecture", "python")[3], {})
    assert "-> !torch.vtensor<[?],f32>" in cli(save("m (float[N,2,2] x) => (float[] y) {y = Det(x)}")).stdout


def test_the_example_pass(monkeypatch):
    source, row = blocks("architecture", "python")[4:]
    stage = eval(row, {"Stage": Stage})
    exec(source, vars(module := types.ModuleType(stage.module)))
    monkeypatch.setitem(sys.modules, stage.module, module)
    monkeypatch.setitem(STAGES, stage.name, stage)
    monkeypatch.setitem(FLAGS, "fixup-double-neg", flag_of(stage))
    model = parse("m (float[2] x) => (float[2] y) {a = Neg(x) b = Neg(a) y = Neg(b)}")
    assert to_mlir(model, flag="fixup-double-neg").count("onnx.Neg") == 1


def test_the_example_report(cli):
    cli(
        "examples/squeeze.onnxtxt", "--input-shape", "x=2,1,4", "--to", "stablehlo", "--report", "report.json"
    )
    assert json.loads(Path("report.json").read_text()) | {"declined": []} == json.loads(
        *blocks("report", "json")
    )


def test_every_pass_and_flag_is_documented():
    pages = page("passes") + page("backends") + page("pytorch")
    assert [flag for flag in FLAGS if f"{flag.removeprefix('fixup-')}`" not in pages] == []
    flags = set(re.findall(r"\[(--[\w-]+)", _parser().format_usage()))
    assert [flag for flag in flags if f"`{flag}" not in page("commands")] == []
