"""`--mlir-print-ir-*`. A pass is shown on its module, and a stage of a pipeline on its function."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import whole_file
from torch_mlir_fixup.passes.framework.instrumentation.flags import MlirFlags
from torch_mlir_fixup.passes.framework.options import nearest_names
from torch_mlir_fixup.passes.framework.stages import FLAGS, STAGES, Stage
from torch_mlir_fixup.passes.framework.unit import Unit
from torch_mlir_fixup.passes.framework.writing import function_snapshot, module_snapshot

PASS_NAMES = frozenset({*FLAGS, *(stage.pass_name for stage in STAGES.values())})
# The flags of MLIR's printer, by their names in `Operation.get_asm`.
_SWITCHES = {
    "enable_debug_info": "mlir-print-debuginfo",
    "pretty_debug_info": "mlir-pretty-debuginfo",
    "print_generic_op_form": "mlir-print-op-generic",
    "use_local_scope": "mlir-print-local-scope",
    "use_name_loc_as_prefix": "mlir-use-nameloc-as-prefix",
    "assume_verified": "mlir-print-assume-verified",
    "skip_regions": "mlir-print-skip-regions",
}
_LIMITS = {
    "large_elements_limit": "mlir-elide-elementsattrs-if-larger",
    "large_resource_limit": "mlir-elide-resource-strings-if-larger",
}


class DumpTree:
    """`--mlir-print-ir-tree-dir`. The number before a file's name gives the order of the dumps."""

    def __init__(self, root: Path) -> None:
        self._root, self._count = root, 0

    def add(self, name: str, function: str | None, dump: str) -> None:
        folder = Path("builtin_module_no-symbol-name")
        if function is not None:
            folder /= "func_func_" + re.sub(r"[^\w.$-]", "_", function)
        self._write(folder / f"{self._count}_{name}.mlir", dump.encode())
        self._count += 1

    def adopt(self, other: Path) -> None:
        """Take in the tree of a native run, which counts from 0."""
        start = self._count
        for path in other.rglob("*.mlir"):
            number, _, rest = path.name.partition("_")
            self._write(path.relative_to(other).with_name(f"{start + int(number)}_{rest}"), path.read_bytes())
            self._count = max(self._count, start + int(number) + 1)

    def _write(self, relative: Path, dump: bytes) -> None:
        path = self._root / relative
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FixupError(f"cannot write {path}: {error.strerror}") from None
        with whole_file(path) as file:
            file.write(dump)


class IRPrinter:
    def __init__(self, flags: MlirFlags, native_passes: Collection[str]) -> None:
        self._before = _selected(flags, "mlir-print-ir-before", native_passes)
        self._after = _selected(flags, "mlir-print-ir-after", native_passes)
        self._only_on_change = flags.is_on("mlir-print-ir-after-change")
        self._only_on_failure = flags.is_on("mlir-print-ir-after-failure")
        if self._only_on_failure:
            self._after = set(PASS_NAMES)
        self.is_on = bool(self._before or self._after)
        self.has_module_scope = flags.is_on("mlir-print-ir-module-scope")
        folder = flags.text("mlir-print-ir-tree-dir")
        self.tree = DumpTree(Path(folder)) if folder else None
        self._style: dict[str, Any] = {key: flags.is_on(name) for key, name in _SWITCHES.items()}
        self._style |= {key: flags.number(name) for key, name in _LIMITS.items()}
        self._shows_stages = self._has_shown_failure = False

    def around_pass(self, flag: str, module: Any) -> AbstractContextManager[None]:
        self._shows_stages, self._has_shown_failure = FLAGS[flag].is_pipeline, False
        return self._dumps(flag, None, lambda: module.get_asm(**self._style))

    def around_stage(self, stage: Stage, unit: Unit) -> AbstractContextManager[None]:
        if not self._shows_stages:
            return nullcontext()
        return self._dumps(stage.pass_name, unit.function.name, lambda: self._text_of(unit))

    def _text_of(self, unit: Unit) -> str:
        if self.has_module_scope:
            return str(module_snapshot(unit.program).get_asm(**self._style))
        return str(function_snapshot(unit.function).get_asm(**self._style | {"use_local_scope": True}))

    @contextmanager
    def _dumps(self, name: str, function: str | None, text: Callable[[], str]) -> Iterator[None]:
        wants_before, wants_after = name in self._before, name in self._after
        before = text() if wants_before or wants_after else ""
        if wants_before:
            self._print("Before {}", name, function, before)
        try:
            yield
        except Exception:
            # A graph that a stage has left halfway cannot be written, and the module stays as it was.
            if wants_after and not self._has_shown_failure:
                self._has_shown_failure = True
                self._print("After {} Failed", name, function, before)
            raise
        if wants_after and not self._only_on_failure:
            after = text()
            if after != before or not self._only_on_change:
                self._print("After {}", name, function, after)

    def _print(self, when: str, name: str, function: str | None, text: str) -> None:
        title = when.format(name.title().replace("-", ""))
        scope = ""
        if self.has_module_scope and function is None:
            scope = " ('builtin.module' operation)"
        elif self.has_module_scope:
            scope = f" ('func.func' operation: @{ascii(function)[1:-1]})"
        dump = f"// -----// IR Dump {title}: {name}{scope} //----- //\n{text.rstrip()}\n\n"
        if self.tree:
            self.tree.add(name, function, dump)
        else:
            print(dump, end="", file=sys.stderr, flush=True)


def _selected(flags: MlirFlags, flag: str, native_passes: Collection[str]) -> set[str]:
    """Our passes that a flag names, or that its `-all` form does."""
    names = flags.items(flag)
    for name in names:
        if name not in PASS_NAMES and name not in native_passes:
            nearest = nearest_names(name, sorted({*PASS_NAMES, *native_passes}))
            raise FixupError(f"--{flag}: there is no pass '{name}'; the nearest names are {nearest}")
    return set(PASS_NAMES if flags.is_on(f"{flag}-all") else PASS_NAMES.intersection(names))
