"""Tells what a PyTorch file holds, from its index and its opcodes. Nothing is unpickled."""

from __future__ import annotations

import pickletools
import zipfile
import zlib
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import IO

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import read_model

_HOW_TO_SAVE = (
    "way out: in Python, {prepare}save the model with `torch.jit.script(model).save('model.pt')` or "
    "`torch.export.save(torch.export.export(model, example_inputs), 'model.pt2')`"
)
_PICKLE = b"\x80"
# The format before zip archives starts with three small pickles, and holds the object in the fourth.
_LEGACY_PICKLES = 4


class Kind(Enum):
    TORCHSCRIPT = "TorchScript"
    EXPORTED = "torch.export"


def identify(path: Path) -> Kind:
    """Raises for a file that holds no program, and says what it holds."""
    try:
        with path.open("rb") as file:
            start = file.read(2)
            file.seek(0)
            if start == b"PK":
                return _identify_archive(path, zipfile.ZipFile(file))
            if start.startswith(_PICKLE):
                raise _no_program(path, file, _LEGACY_PICKLES)
    except OSError as error:
        raise FixupError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise FixupError(f"{path} is truncated or damaged: {error}") from None
    # This names an empty file, a Git LFS pointer and the like.
    read_model(path)
    raise FixupError(f"{path} is no PyTorch file: those are zip archives")


def _identify_archive(path: Path, archive: zipfile.ZipFile) -> Kind:
    # All members lie in one folder, which has the name that the file was saved under.
    members = {name.partition("/")[2] or name: name for name in archive.namelist()}
    if "constants.pkl" in members:
        return Kind.TORCHSCRIPT
    if "archive_format" in members or "serialized_exported_program.json" in members:
        return Kind.EXPORTED
    if "data.pkl" in members:
        with archive.open(members["data.pkl"]) as file:
            raise _no_program(path, file, 1)
    raise FixupError(f"{path} is a zip archive, but holds no PyTorch program")


def _no_program(path: Path, file: IO[bytes], pickles: int) -> FixupError:
    words = list(_words(file, pickles))
    # Every `nn.Module` has this attribute, and no dict of weights has such a key.
    if "_modules" in words:
        what = "a pickled module, from `torch.save(model)`: it names Python classes and holds no program"
        return FixupError(f"{path} is {what}\n  " + _HOW_TO_SAVE.format(prepare=""))
    if any("_rebuild_tensor" in word for word in words):
        what = "a state_dict or another PyTorch checkpoint: it holds weights and no program"
        prepare = "build the model, call `model.load_state_dict(...)`, and "
        return FixupError(f"{path} is {what}\n  " + _HOW_TO_SAVE.format(prepare=prepare))
    return FixupError(
        f"{path} is a pickle, such as a PyTorch checkpoint, and holds no program\n  "
        + _HOW_TO_SAVE.format(prepare="")
    )


def _words(file: IO[bytes], pickles: int) -> Iterator[str]:
    """The strings and the names of classes, as far as the file is made of pickles."""
    try:
        for _ in range(pickles):
            for _, argument, _ in pickletools.genops(file):
                if isinstance(argument, str):
                    yield argument
    except ValueError:
        return
