"""ONNX's standard backend interface. Only the names in `__all__` are public."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.runtime import InferenceSession

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """`inputs` is a list in the model's order, a mapping by name, or the only array."""
        if not isinstance(inputs, Mapping):
            names = [info.name for info in self._session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) > len(names):
                raise RunError(f"the model has {len(names)} inputs, and is given {len(values)}")
            inputs = dict(zip(names, values))
        outputs = base.namedtupledict("Outputs", [info.name for info in self._session.get_outputs()])
        return outputs(*self._session.run(None, inputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: Any) -> bool:
    """Whether its ops compile shows in `prepare`."""
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> base.BackendRep:
    """`options` are those of `InferenceSession`. Nothing falls back to onnxruntime unless they say so."""
    if not supports_device(device):
        raise FixupError(f"the backend runs on the CPU, and not on '{device}'")
    # ONNX's test runner hands its tolerances to the backend as well.
    options = {name: value for name, value in options.items() if name not in ("rtol", "atol")}
    return _Prepared(InferenceSession(model, **{"fallback": False, **options}))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str = "CPU",
    outputs_info: Any = None,
    *,
    opset_version: int = onnx.defs.onnx_opset_version(),
    **options: Any,
) -> tuple[Any, ...]:
    feed = dict(zip(filter(None, node.input), map(np.asarray, inputs)))
    arguments = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feed.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], node.op_type, arguments, results)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", opset_version)])
    return run_model(model, feed, device, **options)
