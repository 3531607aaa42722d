"""Runs the examples of docs/pytorch.md and docs/backends.md."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def run_commands(cli, page):
    commands = [shlex.split(block) for block in blocks(page, "sh") if block.startswith("torch-mlir-fixup")]
    assert commands
    for command in commands:
        done = cli(*command[1:])
        assert done.returncode == 0, done.stderr


def test_the_pytorch_examples(cli):
    Path("example.py").write_text("\n".join(blocks("pytorch", "python")))
    runpy.run_path("example.py", run_name="example")
    run_commands(cli, "pytorch")


def test_the_xla_example(cli, save):
    save("m (float[N,16] x) => (float[N,16] y) {y = Neg(x)}")
    run_commands(cli, "backends")
    exec(*blocks("backends", "python"), names := {})
    np.testing.assert_array_equal(names["outputs"][0], -np.ones((2, 16)))
