"""What follows a mismatch: its inputs in a file, the first node that differs, and the reduced model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError

from torch_mlir_fixup.checking.inputs.feeds import Feed
from torch_mlir_fixup.checking.judging.tally import Mismatch
from torch_mlir_fixup.checking.reducing.narrowing import Narrower, Part
from torch_mlir_fixup.checking.running.built import Build
from torch_mlir_fixup.checking.running.original import OnnxOriginal
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.files import mismatch_beside, whole_file
from torch_mlir_fixup.frontends.npz import write_feed
from torch_mlir_fixup.frontends.source import Source
from torch_mlir_fixup.options import CompileOptions


def save_inputs(feed: Feed, path: Path) -> str:
    try:
        write_feed(feed, path)
    except FixupError as error:
        return f"the inputs are not saved: {error}"
    return f"the inputs are in {path}"


def narrow_down(
    source: Source, mismatch: Mismatch, build: Build, options: CompileOptions, folder: Path
) -> Iterator[str]:
    with closing(OnnxOriginal(source.model, source.data_dir, folder)) as original:
        narrower = Narrower(source, mismatch, original, build, options.tolerance)
        if not (found := narrower.first_wrong()):
            yield "no part of the ONNX model that could be built and run differs from onnxruntime"
            return
        label, part = found
        yield f"the first node that differs is {label}"
        if options.reduce:
            yield _save_part(narrower.reduced(part), source.data_dir, options.reduce)


def _save_part(part: Part, data_dir: Path, path: Path) -> str:
    try:
        onnx.load_external_data_for_model(part.model, str(data_dir))
        with whole_file(path) as file:
            file.write(part.model.SerializeToString())
            write_feed(part.feed, mismatch_beside(path))
    except (FixupError, OSError, ValueError, EncodeError, onnx.checker.ValidationError) as error:
        return f"the reduced model is not saved: {error}"
    count = "1 node" if len(part.nodes) == 1 else f"{len(part.nodes)} nodes"
    return f"a part of {count} that still goes wrong is in {path}, and its inputs in {mismatch_beside(path)}"
