import re
import shutil
from pathlib import Path

import pytest

from support.running import command
from torch_mlir_fixup.passes.framework.stages import FLAGS

ROOT = Path(__file__).parents[1]
FILES = sorted(path for path in (ROOT / "test/lit").glob("*/*") if path.suffix in (".mlir", ".onnxtxt"))
EXAMPLE = ROOT / "examples/out_of_tree"


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_lit(path):
    # PyPI's filecheck skips a misspelt directive or prefix without a word.
    text = path.read_text()
    prefixes = {"CHECK", *re.findall(r"--check-prefix=(\w+)", text)}
    directives = {prefix + kind for prefix in prefixes for kind in ("", "-LABEL", "-NEXT", "-NOT", "-SAME")}
    written = {*re.findall(r"// (CH[\w-]*)", text), *re.findall(r"// ([A-Z][A-Z-]+):", text)}
    assert written - {"RUN"} <= directives
    assert prefixes <= {directive.partition("-")[0] for directive in written}
    done = command("lit", "-v", path)
    assert done.returncode == 0, done.stdout


def test_every_pass_has_lit_tests():
    assert {flag for flag in FLAGS if flag.startswith("fixup-")} <= {
        f"fixup-{path.parent.name}" for path in FILES
    }


def test_the_example_passes_outside_the_repository(tmp_path):
    done = command("lit", "-v", shutil.copytree(EXAMPLE, tmp_path / "mine"))
    assert "Passed: 1" in done.stdout, done.stdout


@pytest.mark.parametrize("name", ["fuse_gemm.py", "fuse_gemm.mlir", "lit.cfg.py"])
def test_the_docs_show_the_example_as_it_is(name):
    assert (EXAMPLE / name).read_text() in (ROOT / "docs/extending.md").read_text()
