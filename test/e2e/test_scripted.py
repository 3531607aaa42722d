"""The graphs of real scripted functions, lowered and run against the same functions in NumPy."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from support.running import assert_same, floats, run_iree

FILES = Path(__file__).with_name("torchscript")
X = floats(2, 4)
BOTH_SIGNS = [[abs(X)], [-abs(X)]]
WITH_COUNT = ["arg0=2,4", "arg1="]


def add_in_place_in_loop(x, n):
    for _ in range(n):
        x = np.tanh(x) + x
    return x


def early_return(x):
    for trip in range(3):
        if abs(x).max() < 1:
            return x + trip
        x = x * np.float32(0.1)
    return x


def if_data(x):
    texts = re.findall(r'dense<"0x(\w+)">', (FILES / "if_data.mlir").read_text())
    bias, weight = (np.frombuffer(bytes.fromhex(text), np.float32) for text in texts)
    return np.tanh(x @ weight.reshape(4, 4).T + bias) if x.sum() > 0 else x * 2


PROGRAMS = {
    "add_in_place_in_loop": (add_in_place_in_loop, WITH_COUNT, [[X, np.array(n)] for n in (0, 1, 3)]),
    "append_of_changed_tensor": (lambda x, _: np.stack([x, *[x + 4] * 3]), WITH_COUNT, [[X, np.array(2)]]),
    "append_plain": (lambda x: np.stack([x, x + 1]), ["arg0=2,4"], [[X]]),
    "append_range3": (lambda x: np.concatenate([x, x, x + 1, x + 2]), ["arg0=2,4"], [[X]]),
    "counter_in_branch": (lambda x: x * (3 if x.sum() > 0 else 2), ["arg0=2,4"], BOTH_SIGNS),
    "early_return": (early_return, ["arg0=2,4"], [[X * scale] for scale in (0.1, 2, 20, 1e5)]),
    "if_data": (if_data, ["arg0=2,4"], BOTH_SIGNS),
    "interp_scale": (lambda x: x.clip(0).repeat(2, 2).repeat(2, 3), ["arg0=1,2,4,4"], [[floats(1, 2, 4, 4)]]),
    "negative_mod": (lambda x: x + (len(x) - 3) % 5, ["arg0=2,4"], [[X]]),
    "relu_in_place_after_if": (lambda x: (x * 2 if x.sum() > 0 else x + 1).clip(0), ["arg0=2,4"], BOTH_SIGNS),
}


def assert_right(cli, name, target, shapes, feeds):
    flags = [f"--input-shape={shape}" for shape in shapes]
    done = cli(FILES / f"{name}.mlir", *flags, "--to", target, "--report", "report.json")
    assert done.returncode == 0, done.stderr
    advice = json.loads(Path("report.json").read_text())["iree_flags"]
    for feed, got in zip(feeds, run_iree(done.stdout, feeds, *advice)):
        assert_same(got, [PROGRAMS[name][0](*feed)])


@pytest.mark.parametrize("target", ["linalg", "stablehlo"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_static_shapes(name, target, cli):
    assert_right(cli, name, target, *PROGRAMS[name][1:])


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_dynamic_first_size(name, cli):
    _, shapes, feeds = PROGRAMS[name]
    taller = [[np.concatenate([x] * 3), *rest] for x, *rest in feeds]
    shapes = [re.sub(r"=\d", "=?", shape) for shape in shapes]
    assert_right(cli, name, "linalg", shapes, feeds + taller)


def test_a_write_to_a_list_that_would_be_ignored_is_refused(cli):
    source = (FILES.parents[1] / "lit/rebuild-lists/rebuild-lists.mlir").read_text().split("// -----")[1]
    Path("in.mlir").write_text(source)
    done = cli("in.mlir", "--input-shape", "arg1=2")
    assert done.returncode == 1
    assert "aten.append.t writes to a list of tensors" in done.stderr
