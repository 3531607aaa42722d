"""One row of the table: a small model, and what a decomposition must do with it."""

import re
from dataclasses import dataclass, field

import numpy as np
import onnx

from support.running import parse

# The symbolic sizes of a model take these in turn, a row for each run.
SIZES = [(3, 5, 4, 6, 2, 7), (1, 1, 1, 1, 1, 1), (2, 9, 7, 1, 8, 3), (0, 4, 3, 2, 2, 2)]
DOMAINS = ', "com.microsoft": 1, "ai.onnx.ml": 3'


@dataclass(frozen=True)
class Row:
    """`graph` is ONNX text. An input whose name starts with a capital becomes a constant of random values.

    Without `upstream`, the row only shows that the result equals onnxruntime's. With it, the model must also
    be "wrong", "rejected" or "fails" once the decomposition is skipped. With `declines`, the decomposition
    must leave the model alone, for that reason.
    """

    name: str
    graph: str
    upstream: str | None = None
    declines: str | None = None
    opset: int = 17
    # For each run, sizes by their symbolic names and values of inputs. The rest is random.
    runs: list[dict] = field(default_factory=list)
    tolerance: float = 1e-4
    # What else repairs the model, and so must be skipped to show the defect.
    also_skip: tuple[str, ...] = ()
    for_iree: bool = False
    # Each function of that name must fire if the model has one of its ops. Or else only this one.
    function: str = ""

    def model(self):
        header = f'<ir_version: 10, opset_import: ["": {self.opset}{DOMAINS}]>'
        model = parse(f"{header} main {self.graph}")
        inputs, rng = model.graph.input, np.random.default_rng(9)
        for info in [info for info in inputs if info.name[0].isupper()]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(_random(info, {}, rng), info.name))
            inputs.remove(info)
        return model

    def feeds(self):
        inputs = self.model().graph.input
        names = dict.fromkeys(
            d.dim_param for i in inputs for d in i.type.tensor_type.shape.dim if d.dim_param
        )
        defaults = [dict(zip(names, sizes)) for sizes in (SIZES if names else SIZES[:1])]
        feeds = []
        for seed, run in enumerate(self.runs or defaults):
            rng = np.random.default_rng(seed)
            feeds.append({info.name: _random(info, defaults[0] | run, rng) for info in inputs})
        return feeds


def _random(info, given, rng):
    type = info.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(type.elem_type)
    if info.name in given:
        return np.array(given[info.name], dtype)
    shape = [given[dim.dim_param] if dim.dim_param else dim.dim_value for dim in type.shape.dim]
    if dtype.kind in "iu":
        low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.itemsize == 1 else (0, 3)
        if dtype == np.int8 and info.name[0].isupper():
            # Without VNNI, onnxruntime's products of uint8 with weights of all 8 bits saturate.
            low, high = low // 2, high // 2
        return np.asarray(rng.integers(low, high, shape, endpoint=True), dtype)
    data = rng.standard_normal(shape)
    if "scale" in info.name.lower():
        data = 0.01 + abs(data) / 20
    return np.asarray(data > 0 if dtype.kind == "b" else data, dtype)


def one(op, inputs, results=1, constants=""):
    """The text of a graph that gives all its inputs to one op. `_` stands for an operand that is left out."""
    declared = [item.strip() for item in re.split(r",(?![^\[]*\])", inputs)]
    operands = ", ".join('""' if item == "_" else item.split()[-1] for item in declared)
    names = ", ".join(f"y{index}" for index in range(results))
    signature = ", ".join(item for item in declared if " " in item)
    return (
        f"({signature}) => ({names}) {f'<{constants}>' if constants else ''} {{{names} = {op} ({operands})}}"
    )


def graph(inputs, body, constants=""):
    """The text of a graph whose outputs are the results with a name that starts with y. `;` ends a node."""
    results = [line.partition("=")[0] for line in body.replace(";", "\n").splitlines()]
    names = [name.strip() for result in results for name in result.split(",") if name.strip().startswith("y")]
    initializers = f"<{constants}>" if constants else ""
    return f"({inputs}) => ({', '.join(names)}) {initializers} {{{body.replace(';', ' ')}}}"
