"""onnxruntime in a process of its own, since some empty tensors crash it."""

import faulthandler
import multiprocessing
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache

from support.running import run_ort


@cache
def _process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("fork"), faulthandler.disable)


def _run(model, feeds):
    try:
        return run_ort(model, feeds)
    except Exception as error:
        return [f"rejected while loading: {error}"] * len(feeds)


def ask_onnxruntime(model, feeds):
    """For each feed, the outputs, the error as a string, or None if onnxruntime crashes."""
    try:
        return _process().submit(_run, model, feeds).result()
    except BrokenProcessPool:
        _process.cache_clear()
        return [ask_onnxruntime(model, [feed])[0] for feed in feeds] if feeds[1:] else [None]
