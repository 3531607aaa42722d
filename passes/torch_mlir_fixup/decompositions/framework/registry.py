"""`@decomposes`, and where it puts what it registers."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from inspect import Parameter
from typing import Any, TypeVar

from torch_mlir_fixup.decompositions.sets import ALL, FOR_SPEED
from torch_mlir_fixup.errors import FixupError

_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True, eq=False)
class Decomposition:
    """`ops` are spelled as `Node.kind` has them."""

    name: str
    ops: tuple[str, ...]
    because: str
    function: Callable[..., Any]
    is_guard: bool = False
    # Whether a guard also sees the ops that our decompositions make.
    guards_everywhere: bool = False

    @property
    def is_built_in(self) -> bool:
        return getattr(self.function, "__module__", "").startswith("torch_mlir_fixup.")

    @cached_property
    def is_for_speed(self) -> bool:
        return self.is_built_in and any(self.function.__module__ in each.modules for each in FOR_SPEED)

    @cached_property
    def makes_guarded_ops(self) -> bool:
        """Ours check what they need themselves, but for those that only take ONNX's function body."""
        return not self.is_built_in or self.function.__name__ in ("function_body", "hidden_keys")

    @cached_property
    def comes_last(self) -> bool:
        return self.is_built_in and any(
            self.function.__module__ in each.modules for each in ALL if each.comes_last
        )

    def _parameters(self, *kinds: Any) -> list[Parameter]:
        return [
            found for found in inspect.signature(self.function).parameters.values() if found.kind in kinds
        ]

    @cached_property
    def operand_parameters(self) -> list[Parameter]:
        return self._parameters(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)

    @cached_property
    def attribute_parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self._parameters(Parameter.KEYWORD_ONLY)}

    @cached_property
    def takes_more_operands(self) -> bool:
        return bool(self._parameters(Parameter.VAR_POSITIONAL))

    @cached_property
    def takes_more_attributes(self) -> bool:
        return bool(self._parameters(Parameter.VAR_KEYWORD))


# By the module that defines them.
BUILT_IN: defaultdict[str, list[Decomposition]] = defaultdict(list)
# Those that a program defines itself hold for all its pipelines. Those of a loaded file go elsewhere.
OF_THE_PROGRAM: list[Decomposition] = []
COLLECTING: ContextVar[list[Decomposition]] = ContextVar("collecting", default=OF_THE_PROGRAM)


def decomposes(*ops: str, because: str = "the user wrote it", name: str | None = None) -> Callable[[_F], _F]:
    """Register a function that computes these ops: "RNN", or "com.example.Name" for another domain.

    Its positional parameters are the operands, and its keyword-only ones the attributes. `because` goes into
    the report. `name` is what `--skip` takes, and by default the function's, with dashes.
    """
    if not ops or not all(isinstance(op, str) for op in ops):
        raise FixupError('decomposes takes the name of an op: @decomposes("com.example.Name", because="...")')

    def register(function: _F) -> _F:
        own_name = name or function.__name__.strip("_").replace("_", "-")
        decomposition = Decomposition(own_name, tuple(map(_kind, ops)), because, function)
        (BUILT_IN[function.__module__] if decomposition.is_built_in else COLLECTING.get()).append(
            decomposition
        )
        return function

    return register


def guards(*ops: str, name: str, everywhere: bool = False) -> Callable[[_F], _F]:
    """Register a function that checks the operands of these ops. It has the parameters of a decomposition."""

    def register(function: _F) -> _F:
        because = "torch-mlir goes on where onnxruntime fails"
        guard = Decomposition(name, tuple(map(_kind, ops)), because, function, True, everywhere)
        BUILT_IN[function.__module__].append(guard)
        return function

    return register


def _kind(op: str) -> str:
    domain, _, name = op.rpartition(".")
    return f"onnx.{name}" if domain in ("", "ai.onnx") else op
