"""A compiled module in IREE's runtime, called by position."""

from __future__ import annotations

import re
import threading
from pathlib import Path
from typing import Any

import iree.runtime as rt

from torch_mlir_fixup.errors import FixupError, RunError, UpstreamChanged
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.buffers import Arguments
from torch_mlir_fixup.runtime.description import ATTRIBUTE, Description
from torch_mlir_fixup.runtime.device import Device

# The bindings turn IREE's statuses into these.
_STATUSES = (RuntimeError, ValueError, IndexError)
_STATUS = re.compile(r"(?s)\b[A-Z_]{5,}; (.*?)(?:; while invoking|;? *\n|$)")


class Module:
    """`source` is a file, or its bytes. `parameters` is its archive, which it reads under `scope`.

    A module of small kernels takes only one of its `threads`, unless the caller `insists`.
    """

    # What keeps its files in place.
    owner: object = None

    def __init__(
        self,
        source: Path | bytes,
        threads: int = 1,
        parameters: Path | None = None,
        scope: str = "model",
        insists: bool = False,
        name: str = "",
    ) -> None:
        self._name = name or ("the module" if isinstance(source, bytes) else str(source))
        self._instance, self._lock = rt.VmInstance(), threading.Lock()
        try:
            self._module = _read(self._instance, source)
            self._function = _entry_point(self._module)
            self.description = _description(self._function)
        except (*_STATUSES, OSError, FixupError) as error:
            raise FixupError(f"cannot read {self._name} as a module: {_gist(error)}") from None
        processor = self.description.processor
        if obstacle := processor and processor.why_not_here():
            raise FixupError(
                f"cannot run {self._name}: {obstacle}; compile it on this machine, or for an older "
                "processor with --iree-llvmcpu-target-cpu=generic"
            )
        self.threads = threads if self.description.gains_from_threads or insists else 1
        self._scope = self.description.parameter_scope or scope
        self._parameters = parameters
        self._last_shapes: list[tuple[int, ...]] = []
        if self.description.parameter_scope and not parameters:
            raise FixupError(
                f"cannot load {self._name}: its weights are in an archive; give it as `parameters`"
            )
        self._load()

    def __del__(self) -> None:
        # The context holds IREE's device too, which must end while `_device` still holds the module.
        self._context: Any = None

    def _load(self) -> None:
        try:
            self._device = Device(self.threads, self._module)
            modules = [rt.create_hal_module(self._instance, self._device.hal), self._module]
            if self._parameters:
                index = rt.ParameterIndex()
                index.load(str(self._parameters))
                provider = index.create_provider(scope=self._scope)
                modules.insert(0, rt.create_io_parameters_module(self._instance, provider))
            self._context = rt.VmContext(self._instance, modules)
        except _STATUSES as error:
            raise FixupError(f"cannot load {self._name}: {_gist(error)}") from None

    def call(self, arrays: list[Array]) -> list[Array]:
        with self._lock:
            shapes = [array.shape for array in arrays]
            if shapes != self._last_shapes:
                # The pool reuses a buffer only for exactly its size.
                self._device.hal.allocator.trim()
            self._last_shapes = shapes
            arguments, returned = Arguments(self._device, arrays), rt.VmVariantList(1)
            try:
                self._context.invoke(self._function, arguments.list, returned)
            except _STATUSES as error:
                # The traceback would keep these past their device.
                del returned, arguments
                # A context that has failed once stays failed.
                self._load()
                raise RunError(_gist(error)) from None
            return arguments.results(returned)


def _read(instance: Any, source: Path | bytes) -> Any:
    if isinstance(source, bytes):
        return rt.VmModule.copy_buffer(instance, source)
    return rt.VmModule.mmap(instance, str(source))


def _entry_point(module: Any) -> Any:
    names = [name for name in module.function_names if name != "__init" and not name.endswith("$async")]
    if not names:
        raise FixupError("it has no function")
    functions = [module.lookup_function(name) for name in names]
    return next((function for function in functions if ATTRIBUTE in function.reflection), functions[0])


def _description(function: Any) -> Description:
    if ATTRIBUTE in function.reflection:
        return Description.from_json(function.reflection[ATTRIBUTE])
    # One letter for each argument and each result, or `v` for none.
    convention = re.search(r"\(0([a-zA-Z]*)_([a-zA-Z]*)\)", repr(function))
    if not convention:
        raise UpstreamChanged("IREE's runtime no longer shows the signature of a function")
    return Description.numbered(*(len(letters.replace("v", "")) for letters in convention.groups()))


def _gist(error: BaseException) -> str:
    """IREE puts its own source line before a message, and its stack behind it."""
    if isinstance(error, OSError):
        return str(error.strerror)
    status = _STATUS.search(str(error))
    return status[1].removesuffix(";") if status else str(error)
