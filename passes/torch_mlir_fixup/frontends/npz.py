"""Named arrays in .npz files."""

from __future__ import annotations

import zipfile
from pathlib import Path

import numpy as np

from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.facts.values import Array
from torch_mlir_fixup.files import whole_file


def read_feed(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            return dict(stored)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise FixupError(f"cannot read {path} as an .npz file: {error}") from None


def write_feed(feed: dict[str, Array], path: Path) -> None:
    # np.savez takes the names as keywords, so it fails on an input called 'file'.
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in feed.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(str) if array.dtype.hasobject else array)
