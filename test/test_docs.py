"""Runs the examples in the docs."""

import doctest
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.running import BIN
from torch_mlir_fixup.analysis.rules.call import RULES
from torch_mlir_fixup.passes.pipeline import PASSES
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


def test_the_commands_print_what_is_shown():
    examples = re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks("getting-started", "console")))
    assert len(examples) == 6
    for command, shown in examples:
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        assert doctest.OutputChecker().check_output(shown, done.stderr, doctest.ELLIPSIS), done.stderr
        assert done.returncode == ("error:" in shown)


def test_the_api_example():
    exec(*blocks("api", "python"), names := {})
    assert "torch.operator" not in str(names["module"])


def test_the_example_rule(cli, save):
    exec(*blocks("architecture", "python"), {})
    output = cli(save("m (float[N,2,2] x) => (float[] y) {y = Det(x)}")).stdout
    del RULES["onnx.Det"]
    assert "-> !torch.vtensor<[?],f32>" in output


def test_the_example_report(cli):
    cli(
        "examples/squeeze.onnxtxt", "--input-shape", "x=2,1,4", "--to", "stablehlo", "--report", "report.json"
    )
    assert json.loads(Path("report.json").read_text()) == json.loads(*blocks("report", "json"))


def test_every_pass_and_flag_is_documented():
    assert [flag for flag in PASSES if f"{flag.removeprefix('fixup-')}`" not in page("passes")] == []
    flags = set(re.findall(r"\[(--[\w-]+)", _parser().format_usage()))
    assert [flag for flag in flags if f"`{flag}" not in page("getting-started")] == []
