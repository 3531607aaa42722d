"""A compiled module in IREE's runtime, called by position."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import iree.runtime as rt

from torch_mlir_fixup.errors import FixupError, RunError, UpstreamChanged
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.files import private_copy
from torch_mlir_fixup.runtime.archive import open_archive
from torch_mlir_fixup.runtime.arguments import Arguments
from torch_mlir_fixup.runtime.description import ATTRIBUTE, SEED_SETTER, Description
from torch_mlir_fixup.runtime.device import Device, device_with, empty_pools, gpu_with, never_free
from torch_mlir_fixup.runtime.environment import next_seed
from torch_mlir_fixup.runtime.errors import FAILED_RUN, caught_as
from torch_mlir_fixup.runtime.feeds import Forms, forms_of
from torch_mlir_fixup.runtime.polling import Poller
from torch_mlir_fixup.runtime.results import Results
from torch_mlir_fixup.runtime.statuses import STATUSES, gist

_MOST_DRIFT = 1 / 8


class Module:
    """`source` is a file, its bytes or a map. `parameters` is its archive, which it reads under `scope`.

    It reads its files once. A module of small kernels takes only one of its `threads`, unless the caller
    `insists`. Calls from several threads run side by side, each in a context of its own. On a GPU they
    take turns.
    """

    def __init__(
        self,
        source: Path | bytes | memoryview,
        threads: int = 1,
        parameters: Path | None = None,
        scope: str = "model",
        insists: bool = False,
        name: str = "",
    ) -> None:
        self._name = name or (str(source) if isinstance(source, Path) else "the module")
        self._instance, self._results = rt.VmInstance(), Results()
        try:
            self._module = _read(self._instance, source)
            self._function = _entry_point(self._module)
            self.description = _description(self._function)
        except (*STATUSES, OSError, FixupError) as error:
            raise FixupError(f"cannot read {self._name} as a module: {gist(error)}") from None
        processor = self.description.processor
        if obstacle := processor and processor.why_not_here():
            raise FixupError(
                f"cannot run {self._name}: {obstacle}; compile it on this machine, or for an older "
                "processor with --iree-llvmcpu-target-cpu=generic"
            )
        self.threads = threads if self.description.gains_from_threads or insists else 1
        self._seed_setter = self._module.lookup_function(SEED_SETTER)
        self._provider = self._open_parameters(parameters, self.description.parameter_scope or scope)
        self._last_forms: Forms = []
        self._trimmed_for = 0
        device = self._gpu() if self.description.driver else device_with(self.threads)
        self._idle = defaultdict(list, {device: [self._new_context(device)]})

    def __del__(self) -> None:
        # To free a module, IREE calls into Python. Only in here is a pending exception put aside.
        vars(self).clear()
        empty_pools()

    def _gpu(self) -> Device:
        try:
            return gpu_with(self.description.driver)
        except FixupError as error:
            raise FixupError(f"cannot run {self._name}: {error}") from None

    def _open_parameters(self, path: Path | None, scope: str) -> Any:
        if not path and self.description.parameter_scope:
            raise FixupError(
                f"cannot load {self._name}: its weights are in an archive; give it as `parameters`"
            )
        try:
            return path and open_archive(path, self.description.parameters).create_provider(scope=scope)
        except OSError as error:
            raise FixupError(f"cannot read {path}: {error.strerror}") from None
        except (*STATUSES, FixupError) as error:
            raise FixupError(f"cannot load {self._name}: {gist(error)}") from None

    def _new_context(self, device: Device) -> _Context:
        try:
            return _Context(self._instance, device, self._module, self._provider, self.description)
        except STATUSES as error:
            raise FixupError(f"cannot load {self._name}: {gist(error)}") from None

    def call(
        self, arrays: Sequence[Array], run_options: Any = None, forms: Forms | None = None
    ) -> list[Array]:
        """A caller that knows the `forms` of the arrays saves time."""
        forms = forms or forms_of(arrays)
        if self.description.driver:
            with (device := self._gpu()).in_use:
                return self._call_on(device, arrays, forms, run_options)
        if self.threads > 1:
            device = device_with(self.threads)
            if device.in_use.acquire(blocking=False):
                try:
                    return self._call_on(device, arrays, forms, run_options)
                finally:
                    device.in_use.release()
        return self._call_on(device_with(1), arrays, forms, run_options)

    def _call_on(
        self, device: Device, arrays: Sequence[Array], forms: Forms, run_options: Any
    ) -> list[Array]:
        idle = self._idle[device]
        try:
            context = idle.pop()
        except IndexError:
            context = self._new_context(device)
        if forms != self._last_forms:
            self._last_forms = forms
            self._trim_pool(device, sum([array.nbytes for array in arrays]))
        if self._seed_setter:
            seed = [next_seed()]
            context.invoke(self._seed_setter, Arguments(device, False).pass_on(seed, forms_of(seed)), None)
        arguments = context.arguments
        try:
            returned = context.invoke(self._function, arguments.pass_on(arrays, forms), run_options)
            results = self._results.arrays(returned, device, arguments.lent)
        finally:
            arguments.release()
        # A context that has failed may stay failed, so it is not put back.
        idle.append(context)
        return results

    def _trim_pool(self, device: Device, argument_bytes: int) -> None:
        """It reuses a buffer only for exactly its size, so those for other arguments would pile up."""
        drift = abs(argument_bytes - self._trimmed_for)
        if not self.description.rounds_buffers or drift > self._trimmed_for * _MOST_DRIFT:
            device.allocator.trim()
            self._trimmed_for = argument_bytes


class _Context:
    """The state of a module on one device, for one call at a time."""

    def __init__(
        self, instance: Any, device: Device, module: Any, provider: Any, description: Description
    ) -> None:
        self.arguments = Arguments(device, description.keeps_arguments, set(description.unaligned_arguments))
        self._device, self._poller = device, Poller()
        self._context: Any = None
        imported = [rt.create_hal_module(instance, device.hal), self._poller.module()]
        if provider:
            imported.append(rt.create_io_parameters_module(instance, provider))
        self._context = rt.VmContext(instance, [*imported, module])

    def __del__(self) -> None:
        if self._device.is_lost:
            never_free(self._context)
        self._context = None

    def invoke(self, function: Any, arguments: Any, run_options: Any) -> Any:
        returned = rt.VmVariantList(1)
        self._poller.begin(run_options)
        try:
            self._context.invoke(function, arguments, returned)
        except STATUSES as status:
            error, self._poller.error = self._poller.error, None
            # A traceback that the caller keeps must hold no buffer.
            self._context = arguments = None
            raise error or caught_as(RunError(gist(status)), *FAILED_RUN) from None
        return returned


def _read(instance: Any, source: Path | bytes | memoryview) -> Any:
    if isinstance(source, bytes):
        return rt.VmModule.copy_buffer(instance, source)
    return rt.VmModule.wrap_buffer(instance, private_copy(source) if isinstance(source, Path) else source)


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
