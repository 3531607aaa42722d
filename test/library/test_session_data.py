"""A session changes no array of its caller, depends on no file, and holds no more memory than it must."""

import gc
import json
import os
import shutil
from pathlib import Path

import iree.runtime
import numpy as np
import onnx
import pytest

from library.sessions import layer, model, python, rows
from support.running import floats, session
from torch_mlir_fixup.backends.iree import preparing
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, RunError
from torch_mlir_fixup.runtime import InferenceSession, processors
from torch_mlir_fixup.runtime.device import device_with
from torch_mlir_fixup.runtime.module import Module

COUNT = 16384
IN_PLACE = f"""m (float[{COUNT}] a, float[128,128] b, float[{COUNT}] c, float[{COUNT}] d, int64[1] at,
    float[1] amount, int64[1] trips) => (scattered, reshaped, looped, best, places)
    <int64[1] flat = {{-1}}, int64[1] k = {{{COUNT}}}> {{
    scattered = ScatterElements <reduction = "add"> (a, at, amount)
    row = Reshape(b, flat) reshaped = ScatterElements(row, at, amount)
    looped = Loop(trips, "", c) <body = body (int64 i, bool go, float[{COUNT}] h) => (bool on, next) {{
        on = Identity(go) next = ScatterElements <reduction = "add"> (h, at, amount)}}>
    best, places = TopK(d, k)}}"""
AT = {"at": np.array([0]), "amount": np.ones(1, np.float32)}


def aligned(array):
    """Only such an array is lent to a module."""
    room = np.zeros(array.size + 16, np.float32)
    result = room[-room.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
    result[...] = array
    return result


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    compile_model(layer()).save(path := tmp_path_factory.mktemp("layer") / "layer.vmfb")
    return path


def test_ops_that_iree_runs_in_place_leave_the_feed_and_earlier_results_alone():
    made, original = model(IN_PLACE), floats(COUNT)
    feed = {name: aligned(original) for name in "acd"} | {"b": aligned(original.reshape(128, 128))}
    running, others = InferenceSession(made), AT | {"trips": np.array([2])}
    first = running.run(None, feed | others)
    wanted = session(made).run(None, feed | others)
    for name in feed:
        np.testing.assert_array_equal(feed[name].ravel(), original, name)
    running.run(None, feed | others | {"a": first[0], "c": first[2]})
    np.testing.assert_equal(first, wanted)


def test_a_released_module_that_scatters_in_place_gets_copies():
    """Commit 728a0f4 wrote it, for a generic x86-64, of a ScatterElements into `totals`."""
    if processors.this_processor().architecture != "x86_64":
        pytest.skip("the module is for x86-64")
    totals = aligned(np.zeros(COUNT))
    [y] = InferenceSession(Path(__file__).with_name("released") / "scatter.vmfb").run(
        None, AT | {"totals": totals}
    )
    assert (y.sum(), totals.sum()) == (1, 0)


def test_a_module_file_may_be_written_over(module, tmp_path):
    running = InferenceSession(shutil.copy(module, tmp_path / "live.vmfb"))
    before = running.run(None, rows(4))
    (tmp_path / "live.vmfb").write_bytes(bytes(100))
    np.testing.assert_equal(running.run(None, rows(4)), before)


def test_a_later_compile_reads_no_file_of_the_users(save, tmp_path):
    text = "m (seq(float[300]) s) => (y) {x = ConcatFromSequence <axis = 0, new_axis = 1> (s) y = Mul(x, w)}"
    path = save(model(text, w=floats(300)), save_as_external_data=True, location="w.bin")
    running = InferenceSession(path)
    (tmp_path / "w.bin").write_bytes(bytes(1200))
    path.unlink()
    np.testing.assert_array_equal(running.run(None, {"s": [np.ones(300, np.float32)]})[0], [floats(300)])


def test_an_archive_is_read_once_and_must_fit(tmp_path):
    compile_model(layer(), externalize_params=True).save(path := tmp_path / "m.vmfb")
    running = InferenceSession(path)
    before = running.run(None, rows(4))
    (tmp_path / "m_params.irpa").write_bytes(bytes(100))
    with pytest.raises(RunError):
        running.run(None, rows(4, 99))
    np.testing.assert_equal(running.run(None, rows(4)), before)

    def with_weights(array, is_described=True, name="w"):
        index = iree.runtime.ParameterIndex()
        if is_described:
            iree.runtime.parameter_index_add_numpy_ndarray(index, name, array)
        else:
            index.add_buffer(name, array)
        index.create_archive_file(str(tmp_path / "other.irpa"))
        return InferenceSession(path, parameters=tmp_path / "other.irpa")

    assert with_weights(np.eye(256, dtype=np.float32)).run(None, rows(1))[2] == 256
    with pytest.raises(FixupError, match=r"'w' is float32\[256, 256\], and .* has int32"):
        with_weights(np.eye(256, dtype=np.int32))
    with pytest.raises(FixupError, match="has 524288 bytes"):
        with_weights(np.eye(256), is_described=False)
    with pytest.raises(FixupError, match="lacks the weight 'w'"):
        with_weights(np.eye(256, dtype=np.float32), name="v")
    header = json.dumps({"w": {"dtype": "F16", "shape": [512, 256], "data_offsets": [0, 2**18]}}).encode()
    (tmp_path / "w.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(2**18))
    with pytest.raises(FixupError, match="has float16"):
        InferenceSession(path, parameters=tmp_path / "w.safetensors")


def test_large_weights_stay_beside_the_module_in_the_cache(save, cache, monkeypatch):
    monkeypatch.setattr(preparing, "MOST_EMBEDDED_BYTES", 1000)
    path = save(layer(), save_as_external_data=True, location="w.bin")
    wanted = session(onnx.load(path)).run(None, rows(3))[0]
    for _ in range(2):
        np.testing.assert_allclose(InferenceSession(path).run(None, rows(3))[0], wanted, atol=1e-4)
    [stored] = cache.rglob("*.vmfb")
    assert stored.stat().st_size < 2**18 <= stored.with_name("weights.safetensors").stat().st_size


def test_an_exception_may_end_a_session(module, tmp_path):
    code = f"""
        try:
            runtime.InferenceSession({str(module)!r}).run(None, {{"x": np.load("absent.npy")}})
        except FileNotFoundError:
            try:
                [runtime.InferenceSession({str(module)!r}).run(None, rows(999)), 1 / 0]
            except ZeroDivisionError:
                print("caught")"""
    assert python(code, tmp_path) == "caught"


def megabytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it reads Linux's counters")
@pytest.mark.parametrize("kept_output", [1, 2])
def test_a_kept_result_holds_neither_its_neighbours_nor_threads(module, kept_output):
    def held():
        return megabytes(), len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

    running, feed = InferenceSession(module, threads=2), rows(2000)
    wanted = running.run(None, feed)[kept_output].copy()
    before, kept = held(), []
    for _ in range(40):
        kept.append(running.run(None, feed)[kept_output])
        kept.append(InferenceSession(module, threads=2).run(None, feed)[kept_output])
        with pytest.raises(RunError):
            running.run(None, rows(4, 99))
    memory, threads, descriptors = np.subtract(held(), before)
    # With their neighbours, they would take 160 MB.
    assert (memory < 50, threads <= 0, descriptors <= 0) == (True, True, True)
    np.testing.assert_array_equal(kept, [wanted] * 80)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_cache_that_grows_in_each_call_reuses_its_buffers(threads):
    text = """m (float[P,256] past, float[1,256] new, int64[P] mask) => (present, seen) {
        present = Concat <axis = 0> (past, new) seen = Neg(mask)}"""
    with compile_model(model(text)) as compiled:
        running = Module(compiled.files()[0], threads, insists=True)
    allocator, new = device_with(threads).allocator, floats(1, 256)
    first = past = floats(2050, 256)
    before = allocator.statistics["device_bytes_allocated"]
    for _ in range(200):
        past, _ = running.call([past, new, np.ones(len(past), np.int64)])
    np.testing.assert_array_equal(past, np.concatenate([first, *[new] * 200]))
    assert 1 < (allocator.statistics["device_bytes_allocated"] - before) / past.nbytes < 8
