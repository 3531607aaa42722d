"""Random TorchScript programs that write in place. `python random_writes.py 0 1000` tries those seeds."""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime as ort
import torch
import torch.nn.functional as F  # noqa: F401  (the programs use it)

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.frontends.pytorch.archive import Kind
from torch_mlir_fixup.frontends.pytorch.messages import Request
from torch_mlir_fixup.frontends.pytorch.scripted import ScriptedProgram

X = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)
_NAMES = "abx"
_STATEMENTS = [
    "{0} = {1}",
    "{0} = {1} * 0.5",
    "{0} = {1} + {2}",
    "{0} = {1}.t()",
    "{0} = {1}.clone()",
    "{0} = {1}.mul_(0.5)",
    "{0} += {1} * 0.5",
    "{0}.add_(1)",
    "{0}.add_({1} * 1)",
    "{0}.copy_({1} * 2)",
    "{0}.zero_()",
    "{0} = ({1} * 2).add_({2})",
    "{0}[0] = {1}[1] + 1",
    "{0}[:, 1:] *= 2",
    "{0}[1].add_(1)",
    "{0}[{1} > 0] = 0.25",
    "{0}.masked_fill_({1} < 0, 3.0)",
    "rows.append({0} * 1)",
    "rows[0] = {0} * 2",
    "rows[-1] = {0} * 3",
    "{0} = F.relu({0}, inplace=True)",
    "F.relu({0}[0], inplace=True)",
    "{0} = rows[-1] + 1",
]
_HEADS = [
    "if signs[0, 0] > 0:",
    "if signs[1, 1] > 0:",
    "for _ in range(signs.size(0)):",
    "for _ in range(2):",
]


def _lines(choices, depth):
    for _ in range(choices.randint(2, 4) if depth == 1 else choices.randint(1, 3)):
        indent = "    " * depth
        if depth > 2 or choices.random() > 0.35:
            yield indent + choices.choice(_STATEMENTS).format(*choices.choices(_NAMES, k=3))
            continue
        yield indent + (head := choices.choice(_HEADS))
        yield from _lines(choices, depth + 1)
        if head.startswith("if") and choices.random() < 0.4:
            yield indent + "else:"
            yield from _lines(choices, depth + 1)


def source(seed):
    choices = random.Random(seed)
    start = ["def forward(x):", "    signs, a, b, rows = x * 1, x * 2, x + 3, [x - 1]"]
    result = ", ".join(choices.sample([*_NAMES, "torch.cat(rows)"], choices.randint(1, 3)))
    return "\n".join([*start, *_lines(choices, 1), f"    return torch.cat([{result}])\n"])


def verdict(text, folder):
    """One of 'right', 'wrong' and 'refused'."""
    torch.jit.CompilationUnit(text).forward.save(str(folder / "model.pt"))
    program = ScriptedProgram(Request(folder / "model.pt", Kind.TORCHSCRIPT, {"x": X}, {"x": (None, 3)}))
    feeds = [{"x": x} for x in (X, -X, abs(X), -abs(X))]
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        program.review()
        program.export(folder / "model.onnx", ["y"])
    except FixupError:
        return "refused"
    try:
        session = ort.InferenceSession(folder / "model.onnx", options)
        results = [
            session.run(None, {info.name: feed["x"] for info in session.get_inputs()}) for feed in feeds
        ]
    except Exception:  # The command refuses an export that does not run.
        return "refused"
    for feed, [got] in zip(feeds, results):
        try:
            [wanted] = program.run(feed)
        except RuntimeError:  # TorchScript's interpreter fails on a few valid programs.
            return "refused"
        if got.shape != wanted.shape or not np.allclose(got, wanted, atol=1e-5):
            return "wrong"
    return "right"


if __name__ == "__main__":
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(*map(int, sys.argv[1:])):
            counts[found := verdict(source(seed), Path(scratch))] += 1
            if found == "wrong":
                print(f"# seed {seed}\n{source(seed)}")
    print(dict(counts))
