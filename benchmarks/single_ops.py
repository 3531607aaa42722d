"""`PYTHONPATH=test python benchmarks/single_ops.py [NAME ...]`: each op in a session, beside onnxruntime.

At real sizes, the time of an empty call is taken off both. A result that differs is an error.
"""

import argparse
import re
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from op_table import OPS, SIZES
from peers import fastest, peer, show

from decompositions.row import Row, one
from torch_mlir_fixup.runtime import InferenceSession

VARIANTS = {
    "small": "with small sizes",
    "static": "with static sizes",
    "fed": "with the weights as inputs",
    "between": "between two Convs or products, where its first input and its result are floats",
}
SECONDS = 0.4
LONGEST_ROW = 4096


def prepared(text: str, options: argparse.Namespace) -> tuple[onnx.ModelProto, dict[str, Any]]:
    sizes = {name: both[options.small] for name, both in SIZES.items()}
    if options.static:
        text = re.sub(r"(?<=[\[,])[A-Z](?=[\],])", lambda letter: str(sizes[letter[0]]), text)
    if options.fed:
        text = re.sub(r"(?<=[ (])[A-Z]\w*(?=[,)])", lambda name: f"fed_{name[0]}", text)
    row = Row("", text, opset=21, runs=[sizes])
    model, [feed] = row.model(), row.feeds()
    if "k" in feed:
        feed["k"] = np.random.default_rng(0).integers(0, 64, feed["k"].shape)
    # Without VNNI, onnxruntime's products with weights of all 8 bits saturate.
    feed |= {name: x // 2 for name, x in feed.items() if name.startswith("fed_") and x.dtype == np.int8}
    return model, feed


def put_between_products(model: onnx.ModelProto, feed: dict[str, Any], results: list[Any]) -> None:
    def mixer(name: str, source: str, target: str, like: Any) -> onnx.NodeProto:
        is_image = like.ndim == 4 or (like.ndim == 3 and like.shape[-1] > LONGEST_ROW)
        size = like.shape[1 if is_image else -1]
        weights = np.eye(size, dtype=np.float32).reshape(size, size, *[1] * (like.ndim - 2) * is_image)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
        return helper.make_node("Conv" if is_image else "MatMul", [source, name], [target])

    [node], given = model.graph.node, feed.get("x")
    if given is None or given.dtype != np.float32 or results[0].dtype != np.float32 or node.input[0] != "x":
        return
    node.input[0], node.output[0] = "mixed", "computed"
    model.graph.node.insert(0, mixer("Before", "x", "mixed", given))
    model.graph.node.append(mixer("After", "computed", "y0", results[0]))


def seconds(text: str, options: argparse.Namespace, path: Path) -> list[float]:
    model, feed = prepared(text, options)
    onnx.save(model, path)
    if options.between:
        put_between_products(model, feed, peer(path).run(None, feed))
        onnx.save(model, path)
    calls = [
        partial(each.run, None, feed)
        for each in (InferenceSession(path, threads=1, fallback=False), peer(path))
    ]
    for got, wanted in zip(calls[0](), calls[1](), strict=True):
        close = np.isclose(
            got, wanted, 1e-3, 1e-3 * np.abs(np.nan_to_num(wanted, posinf=0, neginf=0)).mean(), True
        )
        assert close.mean() > 0.999, "the results differ"
    return fastest(*calls, seconds=SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="regular expressions; default: all ops")
    for name, help in VARIANTS.items():
        parser.add_argument(f"--{name}", action="store_true", help=help)
    options, ratios, failed = parser.parse_args(), {}, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        empty = [0, 0] if options.small else seconds(one("Not", "bool[1] z"), options, path)
        for name, text in OPS.items():
            if any(re.fullmatch(wanted, name) for wanted in options.names or [".*"]):
                try:
                    ours, theirs = np.maximum(np.subtract(seconds(text, options, path), empty), 1e-6)
                    ratios[name] = show(name, ours, theirs)
                except Exception as error:
                    failed.append(name)
                    print(f"{name}: {str(error)[:400]}", flush=True)
    slow = ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items() if ratio > 1.5)
    mean = statistics.geometric_mean(ratios.values())
    print(f"{len(ratios)} ops: geometric mean {mean:.2f}x; over 1.5: {slow}")
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
