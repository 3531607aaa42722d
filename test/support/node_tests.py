"""The ONNX project's own tests of single ops. Collecting them takes seconds."""

import warnings
from functools import cache


@cache
def node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return sorted(collect_testcases(), key=lambda test: test.name)
