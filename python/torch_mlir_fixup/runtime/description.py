"""What a module says of itself. It is JSON, among the reflection attributes of its function."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import Literal

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime.processors import Processor

ATTRIBUTE = "fixup.description"
FORMAT_VERSION = 1
# A loop calls this function of this module, where the runtime has it: after so many trips, then when told to.
HOST_MODULE, POLL, FIRST_POLL = "fixup_host", "poll", 8
# A module that draws noise has this function.
SEED_SETTER = "global$global_seed$set"

Size = int | str | None


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as onnxruntime shows it."""

    name: str
    type: str
    shape: list[Size]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Port:
    """An input or an output of the model, which is `count` tensors of the module.

    A sequence is its tensors. An optional is a flag and, unless it is always absent, a tensor. Maps are a
    matrix, with a row for each map and a column for each of `keys`.
    """

    name: str
    # As onnxruntime spells it, such as "tensor(float)".
    type: str
    # The name of NumPy's type, and the sizes, of each of its tensors. None is unknown.
    dtype: str | None = None
    shape: list[Size] | None = None
    kind: Literal["tensor", "sequence", "optional", "maps"] = "tensor"
    count: int = 1
    keys: list[int | str] = field(default_factory=list)
    # What the model says each axis stands for, such as "data_batch", if it says so of any.
    denotations: list[str] = field(default_factory=list)
    # ONNX's number of its element type.
    element_type: int = 0

    def as_node_arg(self) -> NodeArg:
        has_shape = "seq(" not in self.type
        return NodeArg(self.name, self.type, list(self.shape or []) if has_shape else [])


@dataclass(frozen=True)
class Parameter:
    """An entry that the module reads from its archive. `dtype` is NumPy's name, and `length` is in bytes."""

    dtype: str
    shape: list[int]
    length: int


@dataclass(frozen=True)
class Description:
    inputs: list[Port]
    outputs: list[Port]
    metadata: ModelMetadata = field(default_factory=ModelMetadata)
    # None if it is no CPU, or unknown.
    processor: Processor | None = None
    # The scope under which it reads a parameter archive.
    parameter_scope: str | None = None
    # Whether it has enough work in each kernel for several threads to pay.
    gains_from_threads: bool = False
    # Whether it is sure to write to no argument.
    keeps_arguments: bool = False
    parameters: dict[str, Parameter] = field(default_factory=dict)
    # The names of the model's initializers and constants, which a session's options may want to replace.
    initializers: list[str] = field(default_factory=list)
    # The inputs that may be left out, since an initializer gives them a value. A module has none.
    defaults: list[Port] = field(default_factory=list)
    # IREE's driver for the GPU that it is compiled for, if it is.
    driver: str = ""
    # The positions of the arguments that it can read at any address.
    unaligned_arguments: list[int] = field(default_factory=list)
    # Whether its buffers have the same sizes for arguments of nearly the same sizes.
    rounds_buffers: bool = False

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)}, separators=(",", ":"))

    @staticmethod
    def from_json(text: str) -> Description:
        fields = json.loads(text)
        if fields["version"] != FORMAT_VERSION:
            raise FixupError(f"it has format {fields['version']}, and needs a newer torch-mlir-fixup")
        processor = fields["processor"]
        if processor:
            processor = Processor(**processor | {"features": tuple(processor["features"])})
        return Description(
            [Port(**port) for port in fields["inputs"]],
            [Port(**port) for port in fields["outputs"]],
            ModelMetadata(**fields["metadata"]),
            processor,
            fields["parameter_scope"],
            fields["gains_from_threads"],
            fields.get("keeps_arguments", False),
            {name: Parameter(**entry) for name, entry in fields.get("parameters", {}).items()},
            fields.get("initializers", []),
            [Port(**port) for port in fields.get("defaults", [])],
            fields.get("driver", ""),
            fields.get("unaligned_arguments", []),
            fields.get("rounds_buffers", False),
        )

    @staticmethod
    def numbered(inputs: int, outputs: int) -> Description:
        """For a module that has no description."""
        return Description(
            [Port(f"arg{index}", "tensor(undefined)") for index in range(inputs)],
            [Port(f"result{index}", "tensor(undefined)") for index in range(outputs)],
        )
