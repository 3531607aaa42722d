"""Threads, forks and signals. A call that hangs is a timeout."""

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from library.sessions import LOOP, ONE, SCALING, layer, model, python
from torch_mlir_fixup import runtime
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import RunError
from torch_mlir_fixup.runtime import InferenceSession, environment

ENDLESS = ONE | {"n": np.array([2**62])}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it forks, and reads /proc")


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    compile_model(model(LOOP)).save(path := tmp_path_factory.mktemp("loop") / "loop.vmfb")
    return path


@pytest.mark.parametrize("ort", [runtime, onnxruntime])
def test_a_short_call_passes_an_endless_one_which_terminate_ends(loop, ort):
    running, options, errors = InferenceSession(loop), ort.RunOptions(), []

    def endless():
        with pytest.raises(RunError, match="terminate") as caught:
            running.run(None, ENDLESS, options)
        errors.append(caught.value)

    (caller := threading.Thread(target=endless, daemon=True)).start()
    caller.join(0.2)
    for trips in (1, 5000):
        assert 0 < running.run(None, ONE | {"n": np.array([trips])})[0] < 1
    assert caller.is_alive()
    options.terminate = True
    caller.join(60)
    assert len(errors) == 1
    with pytest.raises(RunError, match="terminate"):
        running.run(None, ONE | {"n": np.array([0])}, options)


def test_a_signal_ends_an_endless_loop_with_its_own_exception(loop, tmp_path):
    code = f"""
        import signal
        from pathlib import Path
        from torch_mlir_fixup.runtime.module import Module
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for threads in (1, 2):
            module = Module(Path({str(loop)!r}), threads, insists=True)
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            try:
                module.call([ONE["x"], np.array([2**62])])
            except KeyboardInterrupt:
                print(module.call([ONE["x"], np.array([0])])[0])"""
    assert python(code, tmp_path) == "[1.]\n[1.]"


def test_a_forked_child_runs_frees_and_compiles(save, tmp_path):
    code = f"""
        import gc, multiprocessing, os
        from torch_mlir_fixup.compiler import compile_model
        held = [runtime.InferenceSession({str(save(layer()))!r}, threads=2)]
        compiled = compile_model(model(SCALING))
        held += held[0].run(None, rows(300))

        def work(index):
            return held[0].run(["small"], rows(300, index))[0] == held[3]

        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert all(pool.map(work, range(4)))
            pool.map_async(work, [999], error_callback=held.append).wait()
            assert "out of range" in str(held[-1])
        if not (child := os.fork()):
            held.clear(), gc.collect()
            # The tests have imported onnxruntime, which hangs when a forked child exits in the usual way.
            os._exit(runtime.InferenceSession(model(LOOP)).get_inputs()[0].name != "x")
        print(os.waitpid(child, 0)[1], work(0), runtime.InferenceSession(compiled).run(None, ONE)[0])"""
    assert python(code, tmp_path) == "0 [ True] [1.]"


def test_noise_is_fresh_unless_it_is_seeded(monkeypatch):
    text = "m (float[N] x, int64[1] i) => (y, z) {y = RandomNormalLike(x) z = Gather(x, i)}"
    compiled, feed = compile_model(model(text)), {"x": np.ones(8, np.float32), "i": np.array([0])}
    draws = []
    for running in (InferenceSession(compiled), InferenceSession(compiled)):
        draws += [running.run(None, feed)[0] for _ in range(2)]
        with pytest.raises(RunError):
            running.run(None, feed | {"i": np.array([99])})
        draws.append(running.run(None, feed)[0])
    assert len(np.unique(draws)) == 48
    monkeypatch.setattr(environment._Seeds, "source", None)
    seeded = [runtime.set_seed(1) or running.run(None, feed)[0] for _ in range(2)]
    np.testing.assert_array_equal(*seeded)


def children_of(process):
    found = []
    for path in Path(f"/proc/{process}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += path.read_text().split()
    return found


def is_running(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_compiler_ends_with_the_program(save, tmp_path, number):
    """A tool that never ends stands in for it."""
    (tmp_path / "scratch").mkdir()
    (tool := tmp_path / "iree-compile").write_text('#!/bin/sh\n: > "$0.started"\nexec sleep 100')
    tool.chmod(0o755)
    code = f"from torch_mlir_fixup import runtime; runtime.InferenceSession({str(save(model(SCALING)))!r})"
    variables = os.environ | {"IREE_TOOL_PATH": str(tmp_path), "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen([sys.executable, "-c", code], env=variables) as program:
        while not (tmp_path / "iree-compile.started").exists():
            assert program.poll() is None
            time.sleep(0.02)
        [compiler] = children_of(program.pid)
        program.send_signal(number)
    assert program.returncode == -number
    for _ in range(500):
        time.sleep(0.02 * is_running(compiler))
    assert not is_running(compiler)
    assert number == signal.SIGKILL or not list((tmp_path / "scratch").glob("fixup-*"))


def test_a_first_start_tells_of_its_stages_and_a_second_is_silent(caplog):
    caplog.set_level(logging.INFO, "torch_mlir_fixup")
    InferenceSession(model(SCALING))
    assert "not in the cache" in caplog.messages[0]
    assert "Compiling with IREE" in caplog.text
    caplog.clear()
    InferenceSession(model(SCALING))
    assert not caplog.messages
