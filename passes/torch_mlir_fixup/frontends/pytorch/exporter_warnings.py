"""What the exporters warn of. No warning is dropped, unless it is known to be of no consequence here."""

from __future__ import annotations

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir_fixup.errors import Refusal

_SETTLED = (
    # `translations.indexing.index` makes the indices positive, and refuses such masks.
    "Exporting aten::index operator of advanced indexing",
    "Exporting aten::index operator with indices of type Byte",
    # `lost_writes.py` and `rewrites/writes.py` see to these.
    "Removing mutation from node",
    # The size or rank in question is static, so the comparison on the examples decides.
    "The model will be exported without the squeeze node",
    "Cannot verify if the output_size is a scalar",
    # The op is exported in the mode that the program asks for.
    "ONNX export mode is set to",
    # PyTorch's -1 and ONNX's 0 both mean an adaptive number of samples.
    "will be exported with a sampling_ratio of 0",
    # These say nothing about results.
    "Constant folding",
    "Skipping constant argument",
    "has None output",
    "nn_module_stack not found",
    "torchvision is not installed",
)
_OF_WRONG_RESULTS = re.compile(
    r"incorrect|not (be )?correct|wrong result|not match|different (result|behavio)|semantics|not support",
    re.I,
)
_OF_PYTHON = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ImportWarning, ResourceWarning)


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.texts: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.texts.append(record.getMessage())


@contextmanager
def heeded(notes: list[str]) -> Iterator[None]:
    """Refuses for a warning of wrong results, and adds any other to `notes`."""
    logger, logged = logging.getLogger("torch.onnx"), _Collector()
    logger.addHandler(logged)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        logger.removeHandler(logged)
    warned = [str(warning.message) for warning in caught if not issubclass(warning.category, _OF_PYTHON)]
    for text in dict.fromkeys(" ".join(text.split()) for text in warned + logged.texts):
        if any(settled in text for settled in _SETTLED):
            continue
        if _OF_WRONG_RESULTS.search(text):
            raise Refusal(
                f"PyTorch's exporter warns that it may change the model's result: {text}\n"
                "  way out: TorchScript and torch.export have an exporter each; save the model the other way"
            )
        notes.append(f"PyTorch's exporter warns: {text}")
