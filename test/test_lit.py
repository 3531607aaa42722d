import re
from pathlib import Path

import pytest

from support.running import command
from torch_mlir_fixup.passes.framework.stages import FLAGS

LIT = Path(__file__).with_name("lit")
FILES = sorted(LIT.glob("*/*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_lit(path):
    # PyPI's filecheck skips a misspelt directive without a word.
    assert set(re.findall(r"// (CH[\w-]*)", path.read_text())) <= {
        "CHECK",
        *(f"CHECK-{kind}" for kind in ("LABEL", "NEXT", "NOT", "SAME")),
    }
    done = command("lit", "-v", path)
    assert done.returncode == 0, done.stdout


def test_every_pass_has_lit_tests():
    assert {flag for flag in FLAGS if flag.startswith("fixup-")} <= {
        f"fixup-{path.parent.name}" for path in FILES
    }
