import subprocess
import sys

import numpy as np
import onnx
import pytest

from library.sessions import python
from support.running import parse
from torch_mlir_fixup.compiler import cache_keys, job
from torch_mlir_fixup.options import CompileOptions
from torch_mlir_fixup.runtime import InferenceSession, processors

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
    module.with_name("checksums.json").write_text("{")
    assert [first_element(path), first_element(path), len(compiles)] == [1, 1, 3]


def test_external_data_is_part_of_the_key(save, tmp_path, compiles):
    path = save(adding(1), save_as_external_data=True, location="w.bin")
    assert [first_element(path), first_element(path), len(compiles)] == [1, 1, 1]
    (tmp_path / "w.bin").write_bytes(np.full(300, 5, np.float32).tobytes())
    assert first_element(path) == 5


def test_all_that_can_change_a_module_changes_its_key(tmp_path, monkeypatch):
    def key(content="model", **options):
        return cache_keys.module_key([content], CompileOptions.of(options))

    (script := tmp_path / "script, 1.mlir").write_text("1")
    (library := tmp_path / "library.bc").write_text("1")
    (tmp_path / "flags").write_text(f"--iree-link-bitcode=x86_64={library}")
    long, naming = np.zeros(5000), [[f"--iree-a-spec={script}"], [f"@{tmp_path / 'flags'}"]]
    keys = [key(), key("other"), key(dims={"N": 1}), key(skip=["clip"]), key(strict=True)]
    for _ in range(2):
        keys += [key(input_values={"x": long}), *(key(iree_flags=flags) for flags in naming)]
        long[2500] = 1
        script.write_text("2")
        library.write_text("2")
    portable = key(iree_flags=["--iree-llvmcpu-target-cpu=x86-64-v3"])
    monkeypatch.setattr(cache_keys, "machine_kind", lambda: "another")
    assert portable == key(iree_flags=["--iree-llvmcpu-target-cpu=x86-64-v3"])
    keys.append(key())
    monkeypatch.setattr(cache_keys, "_versions", lambda: ["newer"])
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_two_processors_with_the_same_listed_features_differ(monkeypatch):
    kinds = set()
    for family, number in ((6, 143), (19, 1)):
        text = f"cpu family\t: {family}\nmodel\t\t: {number}\nflags\t\t: avx512f\n"
        monkeypatch.setattr(processors, "_cpuinfo", lambda text=text: text)
        kinds.add(processors.machine_kind.__wrapped__())
    assert len(kinds) == 2


def test_the_key_follows_whatever_a_loaded_file_reads(tmp_path, cache, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import os, helper\nfrom torch_mlir_fixup.decompositions import decomposes\n"
        "@decomposes('my.Scale')\ndef scale(x):\n    return x * (helper.FACTOR * float(os.environ['MORE']))\n"
    )
    code = """
        sys.dont_write_bytecode = True
        scaling = model("m (float[1] x) => (float[1] y) {y = my.Scale(x)}")
        print(runtime.InferenceSession(scaling, load=["mine.py"]).run(None, ONE)[0][0])"""
    for factor, more in ((2, 1), (3, 1), (3, 5), (2, 1)):
        (tmp_path / "helper.py").write_text(f"FACTOR = {factor}")
        monkeypatch.setenv("MORE", str(more))
        assert float(python(code, tmp_path)) == factor * more
    assert len(list(cache.rglob("*.vmfb"))) == 3


def test_its_size_is_bounded(cache, compiles, monkeypatch):
    first_element(adding(1))
    size = next(cache.rglob("*.vmfb")).stat().st_size
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE_BYTES", str(int(2.7 * size)))
    assert [first_element(adding(amount)) for amount in (2, 1, 3, 1)] == [2, 1, 3, 1]
    assert (len(compiles), len(list(cache.rglob("*.vmfb")))) == (3, 2)


def test_a_folder_that_cannot_be_written_gets_a_warning(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCH_MLIR_FIXUP_CACHE", str(tmp_path / "file"))
    with pytest.warns(RuntimeWarning, match="cannot keep the compiled model") as warned:
        assert first_element(adding(1)) == 1
    assert len(warned) == 1


def test_workers_that_start_together_compile_once_and_a_hit_writes_and_imports_nothing(save, cache):
    code = f"""import sys; from torch_mlir_fixup.runtime import InferenceSession
def read_only(event, args):
    if event in ("os.utime", "os.mkdir") or (event == "open" and set(args[1] or "w") & set("wax")):
        if {str(cache)!r} in str(args[0]):
            raise PermissionError(13, "Permission denied")
if sys.argv[1:]:
    sys.addaudithook(read_only)
InferenceSession({str(save(adding(1)))!r})
assert not sys.argv[1:] or not {{"onnx", "torch_mlir"}} & sys.modules.keys()
sys.exit(3 * ("torch_mlir_fixup.compiler.job" in sys.modules))"""
    racers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert sorted(racer.wait() for racer in racers) == [0, 0, 3]
    assert (
        subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", code, "read-only"]).returncode
        == 0
    )
    assert not list(cache.rglob("*.part"))
