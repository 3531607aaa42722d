"""A small model with its feeds, and what onnxruntime makes of each."""

from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from fuzz_ops.case import Case, brief

_NO_ANSWER = ("onnxruntime crashed", "the result is too large")


@dataclass
class Run:
    feed: dict
    # The outputs, or onnxruntime's error.
    wanted: list | str
    # For a single op, the op with these operands.
    case: Case | None = None


@dataclass
class Specimen:
    """onnxruntime succeeds on the first run."""

    name: str
    model: onnx.ModelProto
    runs: list[Run] = field(default_factory=list)

    @property
    def opset(self):
        return self.model.opset_import[0].version

    def describe(self, run):
        if run.case:
            inputs = [info.type.tensor_type.shape.dim for info in self.model.graph.input]
            sizes = ["".join("s" if dim.HasField("dim_value") else "?" for dim in dims) for dims in inputs]
            return f"{run.case} with the inputs {dict(zip(run.feed, sizes))}"
        return f"{self.name} on {', '.join(map(brief, run.feed.values()))}"

    def add_run(self, runtime, feed, case=None):
        """Keeps the feed if onnxruntime gives an answer that a compiled module could give."""
        wanted = runtime.run(self.model, feed)
        if isinstance(wanted, str):
            if self.runs and wanted not in _NO_ANSWER and "allocate" not in wanted:
                self.runs.append(Run(feed, wanted, case))
        elif all(isinstance(y, np.ndarray) and y.dtype.kind in "biuf" for y in wanted):
            if not self.runs:
                self._declare_outputs(wanted)
            if [y.ndim for y in wanted] == [len(dims) for dims in self._declared_sizes()]:
                self.runs.append(Run(feed, wanted, case))

    def _declared_sizes(self):
        return [info.type.tensor_type.shape.dim for info in self.model.graph.output]

    def _declare_outputs(self, arrays):
        """With the sizes of the first run, as an exporter that traces does. They are stale in other runs."""
        for info, array in zip(self.model.graph.output, arrays):
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            info.CopyFrom(helper.make_tensor_value_info(info.name, dtype, array.shape))
