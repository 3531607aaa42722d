"""`python benchmarks/large_weights.py`: the peak memory of `--externalize-params` on 3 GB of weights."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
from make_models import parse
from measure import once, ours

LAYERS, WIDTH = 45, 4096


def write_model(path: Path) -> float:
    """Returns the megabytes of its weights, which are external data."""
    body = "\n".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Tanh(p{i})" for i in range(LAYERS))
    model = parse(f"m (float[N,{WIDTH}] x0) => (float[N,{WIDTH}] x{LAYERS}) {{{body}}}")
    with path.with_name("weights").open("wb") as file:
        for layer in range(LAYERS):
            tensor = model.graph.initializer.add(name=f"w{layer}", dims=[WIDTH, WIDTH])
            tensor.data_type, tensor.data_location = tensor.FLOAT, tensor.EXTERNAL
            tensor.external_data.add(key="location", value="weights")
            tensor.external_data.add(key="offset", value=str(file.tell()))
            np.full((WIDTH, WIDTH), layer / WIDTH, np.float32).tofile(file)
        megabytes = file.tell() / 2**20
    onnx.save(model, path)
    return megabytes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "model.onnx")
        weights = write_model(source)
        cost = once([*ours(source, source.with_suffix(".vmfb")), "--externalize-params"])
        ratio = cost.megabytes / weights
        print(f"peak memory: {ratio:.2f}x the {weights:.0f} MB of weights, in {cost.seconds:.0f} s")
