"""`timeout 600 python benchmarks/loop_speed.py`: how a loop's time grows with its trips."""

from functools import partial

import numpy as np
from make_models import parse
from peers import fastest, show

from torch_mlir_fixup.runtime import InferenceSession

LOOP = """m (int64 limit, int64 last, float[256] x) => (float[256] y, float[?,256] rows) {
    y, rows = Loop(limit, "", x) <body = b (int64 i, bool go, float[256] v)
        => (bool on, float[256] w, float[256] row) {on = STOP w = Tanh(v) row = Neg(v)}> }"""

if __name__ == "__main__":
    for kind, stop in (("counted", "Identity(go)"), ("early exit from 10^18", "Less(i, last)")):
        session, calls = InferenceSession(parse(LOOP.replace("STOP", stop)), threads=1), []
        for trips in (10_000, 1000):
            limit = np.array(trips if kind == "counted" else 10**18)
            feed = {"limit": limit, "last": np.array(trips), "x": np.ones(256, np.float32)}
            calls.append(partial(session.run, None, feed))
        show(f"scan output, {kind}, 10,000 trips against 1,000", *fastest(*calls))
