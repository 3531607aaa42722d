"""Repairs a model, and runs it in onnxruntime or IREE."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from iree.compiler.tools.binaries import find_tool

from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.flags import all_flags, processor_of
from torch_mlir_fixup.checking.running import runners
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.ir.mlir_reader import parse_module, read_program
from torch_mlir_fixup.native import run_pipeline
from torch_mlir_fixup.onnx_io.exporter import export_onnx
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes.framework.options import checked_options
from torch_mlir_fixup.passes.framework.report import Report
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE, REPAIR
from torch_mlir_fixup.passes.workarounds.iree_defects import KEEP_BUFFERS
from torch_mlir_fixup.processes import Worker

BIN = Path(sys.executable).parent
# What upstream gets wrong depends on the vector unit, and the tests must not.
GENERIC = ["--iree-llvmcpu-target-cpu=generic", "--mlir-disable-threading"]
ANY_CPU = all_flags([], GENERIC)
# One for each number of threads. They outlive a test, since a new Python is slow to start.
_WORKERS = defaultdict(lambda: Worker("IREE"))
# As `threads`: run under `local-sync` and `local-task`. It is the default for a model with control flow.
BOTH_DRIVERS = "both"
TO_TORCH = "torch-onnx-to-torch-backend-pipeline"


class CompileError(Exception):
    pass


class Crashed(AssertionError):
    """A module has died or hung. That is never the failure that a test asks for."""


class DriversDiffer(AssertionError):
    pass


def parse(text, opset=17):
    header = "" if text.lstrip().startswith(("<", "#")) else f'<ir_version: 10, opset_import: ["": {opset}]>'
    return onnx.parser.parse_model(header + text)


def to_onnx(model, report=None, **options):
    program = import_program(model, Path())
    Runner(REPAIR, checked_options(REPAIR, options), targets.ONNX).run(program, report or Report())
    return export_onnx(program)


def to_mlir(source, report=None, flag=PIPELINE, for_iree=False, **options):
    """The repaired text of a `ModelProto` or of MLIR text."""
    module = parse_module(source.encode()) if isinstance(source, str) else None
    program = read_program(module.operation) if module else import_program(source, Path())
    target = targets.iree_module(processor_of([])) if for_iree else targets.mlir()
    # A launch has no form in MLIR until it has become a call.
    options = {**options, "skip": ["fuse", *options.get("skip", ())]} if for_iree else options
    runner = Runner(flag, checked_options(flag, options), target)
    runner.run(program, report or Report())
    runner.write(program)
    program.module.operation.verify()
    return str(program.module)


def session(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    # Its planner takes some broadcast shapes for equal, and then fails a valid run.
    options.enable_mem_reuse = False
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def run_ort(model, feeds):
    """For each feed, the outputs, or the error as a string."""
    opened = session(model)
    return [runners.try_run(opened, feed) for feed in feeds]


def lower(mlir, pipeline=TO_TORCH):
    return str(parse_module(run_pipeline(mlir.encode(), pipeline)))


def run_iree(mlir, feeds, *flags, threads=None):
    """For each feed, the outputs, or the error as a string."""
    if threads is None:
        threads = BOTH_DRIVERS if KEEP_BUFFERS in flags or "fixup-fence-joins" in mlir else 1
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "model.vmfb")
        command = [
            "timeout",
            "300",
            find_tool("iree-compile"),
            *ANY_CPU,
            *flags,
            "-",
            "-o",
            compiled,
        ]
        done = subprocess.run(command, input=mlir, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise CompileError(done.stderr[:2000] or f"status {done.returncode}")
        return run_module(compiled, feeds, threads)


def run_module(path, feeds, threads=1):
    """In another process, with a time limit. A string among the results is the module's own message."""
    if threads == BOTH_DRIVERS:
        return list(map(_agreed, run_module(path, feeds), run_module(path, feeds, 2)))
    results = run_or_crash(path, feeds, threads)
    for result in results:
        if isinstance(result, runners.Crash):
            raise Crashed(result)
    return results


def run_or_crash(path, feeds, threads=1):
    calls = [list(feed.values()) if isinstance(feed, dict) else list(feed) for feed in feeds]
    return runners.run_in_worker(_WORKERS[threads], Path(path).resolve(), calls, threads)


def _agreed(alone, threaded):
    """The same kernels compute both, so any difference is an error of the test that asked."""
    if isinstance(alone, str):
        assert isinstance(threaded, str), f"it fails only without threads: {alone}"
        return alone
    assert not isinstance(threaded, str), f"it fails only with threads: {threaded}"
    for a, b in zip(alone, threaded, strict=True):
        try:
            np.testing.assert_array_equal(a, b, strict=True)
        except AssertionError as error:
            raise DriversDiffer(error) from None
    return alone


def compile_and_run(source, feeds, threads=None, iree_flags=GENERIC, **options):
    """The results and the report of `compile_model`, for a `ModelProto` or for MLIR text."""
    model = source.encode() if isinstance(source, str) else source
    with compile_model(model, iree_flags=iree_flags, **options) as compiled:
        if threads is None:
            threads = BOTH_DRIVERS if KEEP_BUFFERS in compiled.report.iree_flags else 1
        return run_module(compiled.files()[0], feeds, threads), compiled.report


def run_compiled(source, feeds, **options):
    return compile_and_run(source, feeds, **options)[0]


def run_as_mlir(source, feeds, **options):
    """As a user who runs the stock tools on our MLIR, with the flags that the report names."""
    mlir = to_mlir(source, report := Report(), **options)
    return run_iree(lower(mlir), feeds, *report.iree_flags)


def assert_same(got, want, tolerance=1e-4):
    assert not isinstance(want, str), f"the reference fails: {want}"
    assert not isinstance(got, str), f"the result fails: {got}"
    assert len(got) == len(want)
    for a, b in zip(got, want):
        a = runners.with_sign_of(b, a)
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if b.dtype.kind == "f":
            np.testing.assert_allclose(a, b, rtol=1e-3, atol=tolerance)
        else:
            np.testing.assert_array_equal(a, b)


def assert_repaired_equals_original(model, feeds, **options):
    """In onnxruntime and in IREE. Where the original fails, the result must fail too."""
    wanted = run_ort(model, feeds)
    repaired = to_onnx(model, **options)
    onnx.checker.check_model(repaired, full_check=True)
    for results in (run_ort(repaired, feeds), run_compiled(model, feeds, **options)):
        for got, want in zip(results, wanted):
            if isinstance(want, str):
                assert isinstance(got, str), f"it returns a result where the original fails with: {want}"
            else:
                assert_same(got, want)
    return wanted


def floats(*shape, seed=0):
    return np.asarray(np.random.default_rng(seed).standard_normal(shape), np.float32)


def command(name, *args, **options):
    options.setdefault("text", True)
    return subprocess.run(["timeout", "300", BIN / name, *map(str, args)], capture_output=True, **options)


def fixup(*args, **options):
    return command("torch-mlir-fixup", *args, **options)
