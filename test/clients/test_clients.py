"""Libraries from PyPI give the same answers on our runtime, with every node compiled."""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pytest

from clients import programs


@pytest.fixture(scope="module")
def answer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")

    @cache
    def run(name, runtime):
        launcher = [] if runtime == "onnxruntime" else ["-m", "torch_mlir_fixup.runtime", "--no-fallback"]
        subprocess.run([sys.executable, *launcher, programs.__file__, name, folder], check=True)
        return pickle.loads((folder / f"{name}.{runtime}").read_bytes())

    # The others listen to it.
    run("piper", "onnxruntime")
    return run


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_the_answer_is_the_same(answer, name):
    got, want = answer(name, "torch_mlir_fixup"), answer(name, "onnxruntime")
    assert len(want)
    if isinstance(want, np.ndarray):
        assert np.linalg.norm(got - want) <= 1e-3 * np.linalg.norm(want)
    else:
        assert got == want
