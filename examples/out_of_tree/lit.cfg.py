import getpass
import os
import sys
import tempfile

import lit.formats

config = globals()["config"]
config.name = "my-patterns"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(tempfile.gettempdir(), f"my-patterns-{getpass.getuser()}")
# The tools lie beside the Python that runs lit.
config.environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
config.substitutions.append(("FileCheck", "filecheck"))
