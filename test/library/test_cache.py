import subprocess
import sys

import numpy as np
import onnx
import pytest

from support.running import parse
from torch_mlir_fixup.compiler import cache as cache_module
from torch_mlir_fixup.compiler import job
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime import InferenceSession

X = {"x": np.zeros(300, np.float32)}


def adding(amount):
    model = parse("m (float[N] x) => (y) {y = Add(x, w)}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(300, amount, np.float32), "w"))
    return model


def first_element(model, **options):
    return InferenceSession(model, **options).run(None, X)[0][0]


@pytest.fixture
def compiles(monkeypatch):
    calls, run_job = [], job.run_job
    monkeypatch.setattr(job, "run_job", lambda *args: calls.append(args) or run_job(*args))
    return calls


def test_a_hit_compiles_nothing_and_a_damaged_entry_is_rebuilt(save, cache, compiles):
    path = save(adding(1))
    assert [first_element(given) for given in (path, path, path.read_bytes(), adding(1))] == [1] * 4
    assert len(compiles) == 1
    [module] = cache.rglob("*.vmfb")
    module.write_bytes(module.read_bytes().replace(np.float32(1).tobytes(), np.float32(2).tobytes()))
    assert first_element(path) == 1
    next(cache.rglob("*.json")).write_text("{")
    assert [first_element(path), first_element(path), len(compiles)] == [1, 1, 3]


def test_external_data_is_part_of_the_key(save, tmp_path, compiles):
    path = save(adding(1), save_as_external_data=True, location="w.bin")
    assert [first_element(path), first_element(path), len(compiles)] == [1, 1, 1]
    (tmp_path / "w.bin").write_bytes(np.full(300, 5, np.float32).tobytes())
    assert first_element(path) == 5


def test_all_that_can_change_a_module_changes_its_key(tmp_path, monkeypatch):
    def key(content=b"model", **options):
        return cache_module.Entry(content, tmp_path, CompileOptions.of(options))._key([])

    (mine := tmp_path / "mine.py").write_text("1")
    long = np.zeros(5000)
    keys = [key(), key(b"other"), key(dims={"N": 1}), key(skip=["clip"]), key(strict=True), key(load=[mine])]
    keys += [key(iree_flags=["--iree-opt-level=O2"]), key(input_values={"x": long})]
    long[2500] = 1
    mine.write_text("2")
    keys += [key(input_values={"x": long}), key(load=[mine])]
    monkeypatch.setattr(cache_module, "this_processor", lambda: "another")
    keys.append(key())
    monkeypatch.setattr(cache_module, "_versions", lambda: ["newer"])
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_its_size_is_bounded(cache, compiles, monkeypatch):
    first_element(adding(1))
    size = next(cache.rglob("*.vmfb")).stat().st_size
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE_BYTES", str(int(2.5 * size)))
    assert [first_element(adding(amount)) for amount in (2, 1, 3, 1)] == [2, 1, 3, 1]
    assert (len(compiles), len(list(cache.rglob("*.vmfb")))) == (3, 2)


def test_a_folder_that_cannot_be_written_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE", str(tmp_path / "file"))
    assert first_element(adding(1)) == 1


def test_two_processes_fill_it_at_once_and_a_third_imports_no_compiler(save, cache):
    code = f"""import sys; from torch_mlir_fixup.runtime import InferenceSession
InferenceSession({str(save(adding(1)))!r})
sys.exit(3 * bool({{"onnx", "torch_mlir"}} & sys.modules.keys()))"""
    racers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert {racer.wait() for racer in racers} <= {0, 3}
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert not list(cache.rglob("*.part"))
