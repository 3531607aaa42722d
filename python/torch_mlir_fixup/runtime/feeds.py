"""From named feeds to a module's arguments, and from its results to the model's outputs."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.runtime.description import Description, Port
from torch_mlir_fixup.runtime.errors import caught_as

_MOST_NAMED = 8
ONLY_ARRAYS = frozenset([np.ndarray])
# The element type and the shape of each argument of a call.
Forms = list[tuple[Any, tuple[int, ...]]]
_FORM = operator.attrgetter("dtype", "shape")


class Names:
    """The names that a model knows."""

    def __init__(self, description: Description) -> None:
        self._inputs = [port.name for port in description.inputs]
        self._all_inputs = set(self._inputs)
        self._accepted = {*self._inputs, *(port.name for port in description.defaults)}
        self._required = [port.name for port in description.inputs if not port.type.startswith("optional(")]
        self._outputs = {port.name: position for position, port in enumerate(description.outputs)}
        self._initializers = description.initializers

    def is_plain(self, feed: Mapping[str, Any]) -> bool:
        """The usual feed, which has an array for each input and needs no `check`."""
        has_each = type(feed) is dict and feed.keys() == self._all_inputs
        return has_each and ONLY_ARRAYS.issuperset(map(type, feed.values()))

    def check(self, feed: Mapping[str, Any]) -> None:
        if not isinstance(feed, dict | Mapping):
            found = type(feed).__name__
            raise bad_feed(f"the feed must map the names of inputs to their values, and is a {found}")
        if missing := [name for name in self._required if feed.get(name) is None]:
            raise bad_feed(f"the feed lacks the input {listed(missing)}", "ValueError")
        if self._accepted.issuperset(feed):
            return
        unknown = sorted(map(str, feed.keys() - self._accepted))
        if unknown[0] in self._initializers:
            raise bad_feed(
                f"'{unknown[0]}' is a constant. If the model gives it as the default of an input, "
                "open the ONNX model to feed it, and not its compiled module"
            )
        raise bad_feed(f"the model has no input {listed(unknown)}; it has {listed(self._inputs)}")

    def positions_of(self, output_names: Sequence[str] | None) -> list[int] | None:
        """None stands for all."""
        if not output_names:
            return None
        wanted = [output_names] if isinstance(output_names, str) else output_names
        if unknown := [str(name) for name in wanted if name not in self._outputs]:
            raise bad_feed(f"the model has no output {listed(unknown)}; it has {listed(list(self._outputs))}")
        return [self._outputs[name] for name in wanted]


def bad_feed(message: str, kind: str = "InvalidArgument") -> RunError:
    """`kind` is what onnxruntime raises."""
    return caught_as(RunError(message), kind)


def listed(names: list[str]) -> str:
    shown = ", ".join(f"'{name}'" for name in names[:_MOST_NAMED]) or "none"
    return shown + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")


def sequence_length(port: Port, given: Any) -> int:
    if not isinstance(given, list | tuple):
        raise bad_feed(f"input '{port.name}' is a sequence, and must be a list of arrays")
    return len(given)


def forms_of(arrays: Iterable[Array]) -> Forms:
    return list(map(_FORM, arrays))


def arguments_of(ports: list[Port], feed: Mapping[str, Any]) -> list[Array]:
    return [array for port in ports for array in _tensors(port, feed.get(port.name))]


def _tensors(port: Port, given: Any) -> list[Array]:
    if port.kind == "optional":
        sizes = [size if isinstance(size, int) else 0 for size in port.shape or ()]
        content = np.zeros(sizes, port.dtype) if given is None else _tensor(port, given)
        return [np.array(given is not None), content]
    if given is None:
        raise bad_feed(f"the module is compiled for a feed that has the optional input '{port.name}'")
    if port.kind == "sequence":
        if sequence_length(port, given) != port.count:
            raise bad_feed(
                f"the module is compiled for {port.count} tensors in '{port.name}', not {len(given)}"
            )
        return [_tensor(port, item) for item in given]
    return [_tensor(port, given)]


def _tensor(port: Port, given: Any) -> Array:
    array = np.asarray(given) if hasattr(given, "dtype") else _from_numbers(port, given)
    if port.dtype and array.dtype != port.dtype:
        if array.dtype.name != port.dtype:
            raise bad_feed(f"input '{port.name}' must be {port.dtype}, and is {array.dtype}")
        # It has the other byte order.
        array = array.astype(port.dtype)
    if port.shape is not None and not _fits(array.shape, port.shape):
        raise bad_feed(f"input '{port.name}' must have the shape {port.shape}, and has {list(array.shape)}")
    return array


def _from_numbers(port: Port, given: Any) -> Array:
    """Python's numbers take the input's type, as in onnxruntime."""
    try:
        if np.asarray(given).dtype.kind in "biuf":
            return np.array(given, port.dtype)
    except (ValueError, OverflowError) as error:
        raise bad_feed(f"input '{port.name}' is no array of {port.dtype or 'numbers'}: {error}") from None
    found = type(given).__name__
    raise bad_feed(f"input '{port.name}' must be an array of numbers, and is a {found}", "RuntimeError")


def _fits(found: tuple[int, ...], declared: list[Any]) -> bool:
    if len(found) != len(declared):
        return False
    return all(size == wanted for size, wanted in zip(found, declared) if isinstance(wanted, int))


def outputs_of(ports: list[Port], results: list[Array]) -> Iterator[Any]:
    start = 0
    for port in ports:
        tensors, start = results[start : start + port.count], start + port.count
        if port.kind == "sequence":
            yield [_typed(port, tensor) for tensor in tensors]
        elif port.kind == "optional":
            yield _typed(port, tensors[1]) if tensors[0] else None
        elif port.kind == "maps":
            yield _maps(port.keys, np.atleast_2d(tensors[0]))
        else:
            yield _typed(port, tensors[0])


def _maps(keys: list[Any], matrix: Array) -> list[dict[Any, float]]:
    """As in onnxruntime, the keys are sorted."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    in_order = [keys[column] for column in order]
    return [dict(zip(in_order, row)) for row in matrix[:, order].tolist()]


def _typed(port: Port, result: Array) -> Array:
    """IREE's integers have no sign."""
    return result.view(port.dtype) if port.dtype and result.dtype.kind in "iu" else result
