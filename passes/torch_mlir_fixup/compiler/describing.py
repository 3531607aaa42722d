"""Makes the description that a module carries: the model's own signature, and where it went."""

from __future__ import annotations

from dataclasses import replace

from torch_mlir_fixup.backends.iree.flags import processor_of
from torch_mlir_fixup.backends.iree.hosting import keeps_arguments, unaligned_arguments
from torch_mlir_fixup.backends.iree.threads import gains_from_threads
from torch_mlir_fixup.facts.dtypes import TO_NUMPY, TO_ONNX
from torch_mlir_fixup.ir.graph import Function, Program
from torch_mlir_fixup.ir.types import ListType, OptionalType, TensorType, Type
from torch_mlir_fixup.runtime.description import Description, Port
from torch_mlir_fixup.runtime.processors import Processor, machine_kind
from torch_mlir_fixup.targets import Target


class Signature:
    """Made before the passes change the program's first public function."""

    def __init__(self, program: Program) -> None:
        public = [function for function in program.functions if function.public]
        self._function = function = (public or program.functions)[0]
        self._inputs = [(arg.name, arg.type) for arg in function.body.args]
        self._outputs = list(zip(function.output_names, function.declared))
        self._map_keys = _map_keys(function) if program.source else {}
        self._declared = _declared(program)

    def described(self, target: Target) -> Description:
        """After the passes."""
        function = self._function
        arguments = {arg.name: arg.type for arg in function.body.args}
        results = {name: value.type for name, value in zip(function.output_names, function.body.outputs)}
        inputs = [
            _unpacked(name, type, function.unpacked_inputs.get(name), arguments)
            for name, type in self._inputs
            if name not in function.frozen
        ]
        outputs = [
            _with_declared_names(_unpacked(name, type, function.unpacked_outputs.get(name), results), type)
            for name, type in self._outputs
        ]
        denotations = {port.name: port.denotations for port in self._declared.inputs}
        return Description(
            [replace(port, denotations=denotations.get(port.name, [])) for port in inputs],
            self._with_maps(outputs),
            self._declared.metadata,
            _vouched_for(target.processor),
            gains_from_threads=gains_from_threads(function),
            keeps_arguments=target.form in ("repaired", "torch") and keeps_arguments(function),
            unaligned_arguments=unaligned_arguments(function) if target.fuses else [],
            initializers=self._declared.initializers,
            driver=target.gpu.driver if target.gpu else "",
        )

    def _with_maps(self, ports: list[Port]) -> list[Port]:
        return [_as_maps(port, keys) if (keys := self._map_keys.get(port.name)) else port for port in ports]


def _declared(program: Program) -> Description:
    if not program.source:
        return Description([], [])
    from torch_mlir_fixup.onnx_io.signature import declared_by

    return declared_by(program.source)


def _vouched_for(processor: Processor | None) -> Processor | None:
    """LLVM sees features of this machine that Linux does not list."""
    if not processor or not processor.why_not_here():
        return processor
    host = processor_of([])
    if host and host.architecture == processor.architecture and set(host.features) >= set(processor.features):
        return replace(processor, seen_on=machine_kind())
    return processor


def _map_keys(function: Function) -> dict[str, list[int | str] | None]:
    from torch_mlir_fixup.onnx_io.classical import map_keys

    return dict(zip(function.output_names, map(map_keys, function.body.outputs)))


def _as_maps(port: Port, keys: list[int | str]) -> Port:
    key_type = "string" if isinstance(keys[0], str) else "int64"
    return replace(port, type=f"seq(map({key_type},tensor(float)))", kind="maps", keys=keys)


def _unpacked(name: str, declared: Type, parts: list[str] | None, types: dict[str, Type]) -> Port:
    if parts is None:
        found = types.get(name, declared)
        return _port(name, declared, _innermost(found))
    is_optional = parts[:1] == [f"{name}.present"]
    tensor = _innermost(declared)
    if tensors := parts[is_optional:]:
        first = _innermost(types[tensors[0]])
        tensor = first if is_optional else replace(tensor, dtype=first.dtype)
    kind = "optional" if is_optional else "sequence"
    return replace(_port(name, declared, tensor), kind=kind, count=len(parts))  # type: ignore[arg-type]


def _port(name: str, declared: Type, tensor: TensorType) -> Port:
    shape = None if tensor.shape is None else list(tensor.shape)
    return Port(name, _spelled(declared, tensor.dtype), _numpy_name(tensor.dtype), shape)


def _with_declared_names(port: Port, declared: Type) -> Port:
    """onnxruntime shows the names that the model gives to the dynamic sizes of an output."""
    names = _innermost(declared).shape
    if port.shape is None or names is None or len(names) != len(port.shape):
        return port
    shape = [
        name if isinstance(name, str) and not isinstance(size, int) else size
        for size, name in zip(port.shape, names)
    ]
    return replace(port, shape=shape)


def _innermost(type: Type) -> TensorType:
    if isinstance(type, ListType | OptionalType):
        return _innermost(type.element)
    return type if isinstance(type, TensorType) else TensorType()


def _spelled(type: Type, dtype: str | None) -> str:
    import onnx

    if isinstance(type, ListType):
        return f"seq({_spelled(type.element, dtype)})"
    if isinstance(type, OptionalType):
        return f"optional({_spelled(type.element, dtype)})"
    return f"tensor({onnx.TensorProto.DataType.Name(TO_ONNX.get(dtype or '', 0)).lower()})"


def _numpy_name(dtype: str | None) -> str | None:
    import onnx

    if dtype is None or dtype not in TO_ONNX:
        return None
    return TO_NUMPY.get(dtype) or str(onnx.helper.tensor_dtype_to_np_dtype(TO_ONNX[dtype]).name)
