import subprocess
import sys
from functools import cache

import pytest

from models.catalog import FOLDER, MODELS
from support.running import BIN

# A child inherits its parent's peak memory, so a small process stands between.
MEASURED = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))"""


@pytest.fixture(scope="session")
def compiled():
    """Compiles a model once, with no flag. Gives the module, the CPU seconds and the peak of memory."""

    @cache
    def compile_once(name):
        module = FOLDER / f"{name}.vmfb"
        command = [sys.executable, "-c", MEASURED, BIN / "torch-mlir-fixup", MODELS[name].path, "-o", module]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return module, *map(float, done.stdout.split())

    return compile_once
