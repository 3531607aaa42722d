"""Each model in `cases` shows one idiom. Its JSON file has the flags and the feeds."""

import itertools
import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.running import BOTH_DRIVERS, assert_same, lower, parse, run_iree, run_module, run_ort

CASES = sorted(Path(__file__).with_name("cases").glob("*.json"))


def make_feed(model, entry, seed):
    rng, feed = np.random.default_rng(seed), {}
    for info in filter(lambda info: info.name in entry, model.graph.input):
        type = info.type.optional_type.elem_type if info.type.HasField("optional_type") else info.type
        dtype, given = onnx.helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type), entry[info.name]
        if "value" in given:
            feed[info.name] = np.array(given["value"], dtype)
        else:
            data = rng.standard_normal(given["shape"])
            feed[info.name] = np.asarray(data if dtype.kind == "f" else data > 0, dtype)
    return feed


@pytest.mark.parametrize("route", ["onnx", "vmfb", pytest.param("mlir", marks=pytest.mark.long)])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_equals_onnxruntime(path, route, cli):
    spec = json.loads(path.read_text())
    if spec.get("route", route) != route:
        pytest.skip("the case is about the other route")
    source, flags = path.with_name(spec.get("model", path.stem) + ".onnxtxt"), spec.get("flags", [])
    done = cli(source, *flags, "-o", output := Path(f"repaired.{route}"), "--report", "report.json")
    if refusal := spec.get("refusals", {}).get(route):
        assert (done.returncode, refusal in done.stderr, output.exists()) == (1, True, False)
        return
    assert done.returncode == 0, done.stderr
    model = parse(source.read_text())
    feeds = [make_feed(model, entry, seed) for seed, entry in enumerate(spec["feeds"])]
    frozen = {value.split("=")[0] for flag, value in itertools.pairwise(flags) if flag == "--input-value"}
    left = [{name: array for name, array in feed.items() if name not in frozen} for feed in feeds]
    if route == "onnx":
        onnx.checker.check_model(output, full_check=not spec.get("onnx_infers_wrongly"))
        results = run_ort(onnx.load(output), left)
    elif route == "vmfb":
        results = run_module(output, left, BOTH_DRIVERS)
    else:
        needs_flags = "--strict" in flags or spec.get("needs_iree_flags")
        iree_flags = json.loads(Path("report.json").read_text())["iree_flags"] if needs_flags else []
        results = run_iree(lower(output.read_text()), left, *iree_flags, threads=BOTH_DRIVERS)
    for entry, feed, got in zip(spec["feeds"], feeds, results):
        if entry.get("must_fail"):
            assert isinstance(got, str)
        else:
            assert_same(got, run_ort(model, [feed])[0])
