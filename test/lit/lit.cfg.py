import os
import sys
import tempfile
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "torch-mlir-fixup"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path(tempfile.gettempdir(), f"torch-mlir-fixup-lit-{os.getuid()}"))
config.environment = dict(os.environ, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
config.substitutions.append(("FileCheck", "filecheck"))
config.substitutions.append(("%python", sys.executable))
