"""The command in a user's surroundings: odd folders, full disks, a closing terminal, a log."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.running import BIN, floats, parse
from torch_mlir_fixup import progress
from torch_mlir_fixup.backends.iree import compiling
from torch_mlir_fixup.compiler import compile_model, scratch
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime import InferenceSession

NEGATE = "m (float[2] x) => (float[2] y) {y = Neg(x)}"


def start(*args, temporary, before=()):
    temporary.mkdir()
    command = [*before, BIN / "torch-mlir-fixup", *args]
    environment = os.environ | {"TMPDIR": str(temporary)}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    # The command would inherit it, if the tests themselves ran under nohup.
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        return subprocess.Popen(command, env=environment, text=True, **pipes)
    finally:
        signal.signal(signal.SIGHUP, inherited)


def test_a_temporary_folder_with_a_space(save, tmp_path):
    with start(save(NEGATE), "-o", tmp_path / "m.vmfb", temporary=tmp_path / "it's mine") as child:
        assert "error" not in child.communicate()[1]
    assert InferenceSession(tmp_path / "m.vmfb").run(None, {"x": [1, 2]})[0].tolist() == [-1, -2]
    assert not list((tmp_path / "it's mine").glob("fixup-*"))


def test_whatever_fails_on_a_full_disk_is_put_down_to_the_disk(cli, save, monkeypatch):
    def read_a_listing_that_is_cut_short(_):
        raise IndexError

    monkeypatch.setattr(compiling, "loses_a_value", read_a_listing_that_is_cut_short)
    monkeypatch.setattr(scratch, "is_full", lambda _: True)
    done = cli(save(NEGATE), "-o", "m.vmfb")
    assert done.returncode == 1
    assert "No space left on device; set TMPDIR to another folder" in done.stderr


def test_a_tool_that_meets_a_full_disk(cli, save):
    done = cli(save(NEGATE), "-o", "m.vmfb", "--iree-hal-dump-executable-sources-to=x", "--iree-x")
    assert "No space left" not in done.stderr
    if Path("/dev/full").exists():
        done = cli(
            save(NEGATE),
            "-o",
            "m.vmfb",
            "--iree-scheduling-dump-statistics-format=csv",
            "--iree-scheduling-dump-statistics-file=/dev/full",
        )
        assert "No space left on device" in done.stderr


def children_of(child):
    return [int(pid) for pid in Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()]


def hang_up(child, program):
    """Once the command runs this program. Returns the processes that it had then."""
    while child.poll() is None:
        for pid in (found := children_of(child)):
            try:
                if program in Path(f"/proc/{pid}/cmdline").read_text():
                    child.send_signal(signal.SIGHUP)
                    child.send_signal(signal.SIGHUP)
                    return found
            except OSError:
                pass
        time.sleep(0.005)
    raise AssertionError(f"it never ran {program}")


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux to list the children")
@pytest.mark.parametrize("program", ["model.vmfb", "torch_mlir_fixup.processes"])
def test_a_hang_up_leaves_no_child_and_no_folder(program, save, tmp_path):
    with start(save(NEGATE), "--check", "-o", tmp_path / "m.vmfb", temporary=tmp_path / "t") as child:
        children = hang_up(child, program)
        assert "interrupted" in child.communicate()[1]
    assert not [pid for pid in children if Path(f"/proc/{pid}").exists()]
    assert not [*(tmp_path / "t").glob("fixup-*"), *tmp_path.glob("m.vmfb")]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux to list the children")
def test_nohup_still_works(save, tmp_path):
    with start(save(NEGATE), "-o", tmp_path / "m.vmfb", temporary=tmp_path / "t", before=["nohup"]) as child:
        hang_up(child, "model.vmfb")
        child.communicate()
    assert (child.returncode, (tmp_path / "m.vmfb").exists()) == (0, True)


@pytest.fixture
def with_external_data(save):
    model = parse("m (float[300] x) => (float[300] y) {y = Add(x, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(300), "w"))
    return save(model, save_as_external_data=True, location="weights")


@pytest.mark.parametrize("flags", [["-o", "weights"], ["-o", "link.onnx"], ["--report", "./weights"]])
def test_external_data_is_never_overwritten(flags, cli, with_external_data):
    Path("link.onnx").symlink_to("weights")
    done = cli(with_external_data, *flags)
    assert (done.returncode, Path("weights").read_bytes()) == (1, floats(300).tobytes())
    assert "holds the external data of the model" in done.stderr


def test_nor_by_a_program(with_external_data):
    with pytest.raises(FixupError, match="holds the external data"):
        compile_model(with_external_data, format="mlir").save(with_external_data.with_name("weights"))


def test_an_unknown_suffix_gets_a_warning(cli, save):
    assert "warning: m.vmbf gets MLIR text" in cli(save(NEGATE), "-o", "m.vmbf").stderr
    assert "func.func" in Path("m.vmbf").read_text()
    for known in ("m.mlir", "m.MLIR", "-", "/dev/null"):
        assert "warning" not in cli(save(NEGATE), "-o", known).stderr


@pytest.mark.parametrize("name", ["__init", "__deinit"])
def test_a_graph_may_have_a_name_that_iree_reserves(name, save):
    session = InferenceSession(save(name + NEGATE[1:]))
    assert session.run(None, {"x": np.float32([1, 2])})[0].tolist() == [-1, -2]
    assert session.get_modelmeta().graph_name == name


def test_a_long_compile_shows_its_stage_in_plain_lines(cli, save, monkeypatch):
    assert "Compiling" not in cli(save(NEGATE), "-o", "m.mlir").stderr
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.02)
    log = cli(save(NEGATE), "-o", "m.vmfb").stderr
    assert len(re.findall(r"(?m)^\[0:\d\d\] Compiling with IREE$", log)) > 1
    assert "\x1b" not in log
    assert not cli(save(NEGATE), "-q", "-o", "m.mlir").stderr
