"""Holds PyTorch expressions against their exports in onnxruntime, on values unlike the example."""

import numpy as np
import onnx
import onnxruntime as ort
import torch
import torch.nn.functional as F
from onnxscript import ir, optimizer

from torch_mlir_fixup.frontends.pytorch.archive import Kind
from torch_mlir_fixup.frontends.pytorch.exported import ExportedProgram
from torch_mlir_fixup.frontends.pytorch.messages import Request
from torch_mlir_fixup.frontends.pytorch.scripted import ScriptedProgram

NAN, INF = float("nan"), float("inf")
_ORDINARY = np.linspace(0.1, 0.9, 12)


def _feed(seed, rows, floats, integers=range(1, 9)):
    """Each input has `rows` rows. `j` is never 0, and `k` and `n` index an axis of size 4."""
    random = np.random.default_rng(seed)

    def draw(values, dtype):
        return random.choice(np.array(values, dtype), (rows, 4))

    mask = draw([False, True], bool)
    mask[:1], mask[1:2] = False, True
    return {
        "x": draw(floats, np.float32),
        "y": draw(floats, np.float32),
        "i": draw(integers, np.int64),
        "j": draw([number for number in integers if number], np.int64),
        "k": draw(range(4), np.int64),
        "n": draw(range(-4, 4), np.int64),
        "b": mask,
    }


EXAMPLE = _feed(0, 5, _ORDINARY)
FEEDS = {
    "example": EXAMPLE,
    "negative": _feed(1, 40, [-7.5, -3, -2.5, -1, -0.5, -0.1, 0.1, 0.5, 1, 1.5, 3, 6], range(-9, 10)),
    "ties": _feed(2, 40, [-1, 0, 0, 1], [-1, 0, 1]),
    "tiny": _feed(3, 20, [-1e-10, -3e-6, 0, 1e-20, 2e-9, 1e-5]),
    "large": _feed(4, 40, [-200, -95, -30, 0.7, 25, 90, 300], [-(2**24) - 1, -3, 7, 2**24 + 1, 2**30 + 3]),
    "huge": _feed(
        5, 40, [-3e30, -1e12, -3, 7, 1e10, 2e25], [-(2**53) - 1, -3, 7, 2**31, 2**32 + 5, 2**60 + 1]
    ),
    "infinite": _feed(6, 60, [-INF, -INF, -2, 0, 0.5, INF]),
    "nan": _feed(7, 40, [NAN, -2, 0, 0.5, 3]),
    "one row": _feed(8, 1, _ORDINARY),
    "two rows": _feed(9, 2, _ORDINARY),
    "empty": _feed(10, 0, _ORDINARY),
}


def _source(expressions):
    return f"def forward({', '.join(EXAMPLE)}):\n    return ({', '.join(expressions)},)\n"


def _function(expressions):
    exec(_source(expressions), names := {"torch": torch, "F": F})
    return names["forward"]


def scripted(expressions, folder):
    torch.jit.CompilationUnit(_source(expressions)).forward.save(str(folder / "model.pt"))
    shapes = dict.fromkeys(EXAMPLE, (None, 4))
    return ScriptedProgram(Request(folder / "model.pt", Kind.TORCHSCRIPT, EXAMPLE, shapes))


def exported(expressions, folder):
    function = _function(expressions)

    class Model(torch.nn.Module):
        def forward(self, x, y, i, j, k, n, b):
            return function(x, y, i, j, k, n, b)

    arguments = tuple(map(torch.tensor, EXAMPLE.values()))
    sizes = [{0: torch.export.Dim.DYNAMIC}] * len(arguments)
    torch.export.save(torch.export.export(Model(), arguments, dynamic_shapes=sizes), folder / "model.pt2")
    return ExportedProgram(Request(folder / "model.pt2", Kind.EXPORTED, None, {}))


def differences(program, expressions, folder):
    """For each expression that differs, the feeds on which it does, with a first wrong value."""
    names = [f"output_{index}" for index in range(len(expressions))]
    program.export(folder / "model.onnx", names)
    model = onnx.load(folder / "model.onnx")
    found = {text: _compare(_part(model, name), text) for name, text in zip(names, expressions)}
    return {text: feeds for text, feeds in found.items() if feeds}


def _part(model, output):
    """Only what this output needs, so that no other expression's failure counts."""
    part = ir.from_proto(model)
    part.graph.outputs[:] = [value for value in part.graph.outputs if value.name == output]
    optimizer.remove_unused_nodes(part)
    return ir.to_proto(part)


def _compare(model, expression):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = ort.InferenceSession(model.SerializeToString(), options)
    except Exception as error:
        return {"example": f"invalid: {error}"}
    function, found = _function([expression]), {}
    for name, feed in FEEDS.items():
        try:
            wanted = np.asarray(function(*map(torch.tensor, feed.values()))[0])
        except (RuntimeError, IndexError, ValueError, ZeroDivisionError):
            continue
        try:
            [got] = session.run(None, {info.name: feed[info.name] for info in session.get_inputs()})
        except Exception as error:
            found[name] = f"fails: {error}"
            continue
        if difference := _difference(got, wanted):
            found[name] = difference
    return found


def _difference(got, wanted):
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"{got.dtype}{got.shape} for {wanted.dtype}{wanted.shape}"
    is_float = wanted.dtype.kind == "f"
    same = np.isclose(got, wanted, 1e-3, 1e-5, equal_nan=True) if is_float else got == wanted
    return None if same.all() else f"{got[~same].flat[0]!s} for {wanted[~same].flat[0]!s}"
