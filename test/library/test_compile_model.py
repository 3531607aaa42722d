import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support.models import CHECKED, PLAIN_IF, UNREPAIRABLE
from support.running import command, floats, parse
from torch_mlir_fixup.backends.iree import dispatches, registers, tool
from torch_mlir_fixup.compiler import compile_model
from torch_mlir_fixup.errors import FixupError, Refusal, UpstreamChanged
from torch_mlir_fixup.runtime import InferenceSession

TOP_K = "m (float[2,9] x) => (float[2,3] v, int64[2,3] i) <int64[1] k = {3}> {v, i = TopK(x, k)}"
EXAMPLE = Path(__file__).parents[2] / "examples" / "squeeze.onnxtxt"


def test_it_takes_a_path_bytes_or_a_proto_and_prints_nothing(save, tmp_path, capfd):
    model, texts = parse(CHECKED), set()
    for given in (save(model), str(save(model)), model.SerializeToString(), model):
        compiled = compile_model(given, format="mlir", dims={"C": 1})
        compiled.save(tmp_path / "m.mlir")
        texts.add((tmp_path / "m.mlir").read_text())
        assert compiled.report.decisions[0].proof == "shape"
    assert len(texts) == 1
    assert model == parse(CHECKED)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b"no model", {}, "not a readable ONNX model"),
        ("missing.onnx", {}, "cannot read missing.onnx"),
        (7, {}, "not a int"),
        (EXAMPLE, {"dim": {}}, "no option 'dim'"),
        (EXAMPLE, {"dims": 3}, "a mapping"),
        (EXAMPLE, {"to": "xla"}, "one of repaired"),
        (EXAMPLE, {"iree_flags": ["--iree-hal-target-device=none"]}, "iree-compile"),
    ],
)
def test_bad_input_raises(model, options, message):
    with pytest.raises(FixupError, match=message):
        compile_model(model, **options)


def test_a_refusal_is_raised():
    with pytest.raises(Refusal, match="way out"):
        compile_model(parse(UNREPAIRABLE))


def test_save_holds_the_suffix_to_the_format_and_close_leaves_no_file(tmp_path, monkeypatch):
    (scratch := tmp_path / "a folder").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    with compile_model(parse(PLAIN_IF)) as compiled:
        with pytest.raises(FixupError, match="needs format='onnx'"):
            compiled.save(tmp_path / "m.onnx")
        compiled.save(tmp_path / "m.vmfb")
    assert not list(scratch.iterdir())
    with pytest.raises(FixupError, match="closed"):
        compiled.save(tmp_path / "m.vmfb")


def test_a_script_needs_no_guard_even_to_check(save, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""from torch_mlir_fixup.compiler import compile_model
print("started")
compile_model({str(save(PLAIN_IF))!r}, check=True).save({str(tmp_path / "m.vmfb")!r})""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, (tmp_path / "m.vmfb").exists()) == ("started\n", "", True)


def test_threads_compile_at_once():
    def scaled(factor):
        model = parse(
            CHECKED.replace("y = Relu(r)", f"k = Constant <value_float = {factor}.0> () y = Mul(r, k)")
        )
        return InferenceSession(compile_model(model)).run(None, {"x": np.ones((1, 1, 4), np.float32)})[0][
            0, 0
        ]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(scaled, range(3))) == [0, 1, 2]


def test_stablehlo_gets_irees_workarounds_only_in_a_module(tmp_path):
    plain = compile_model(parse(TOP_K), format="mlir", to="stablehlo")
    plain.save(tmp_path / "m.mlir")
    assert "stablehlo.sort" in (tmp_path / "m.mlir").read_text()
    assert not plain.report.decisions
    module = compile_model(parse(TOP_K), to="stablehlo")
    assert "top-k" in {decision.rewrite for decision in module.report.decisions}
    values, _ = InferenceSession(module).run(None, {"x": (x := floats(2, 9))})
    np.testing.assert_array_equal(values, np.sort(x)[:, :-4:-1])


def test_a_module_with_a_host_keeps_irees_workarounds():
    model = parse(TOP_K.replace("[2,", "[N,"))
    report = compile_model(model, format="mlir", to="tosa").report
    assert "top-k" in {decision.rewrite for decision in report.decisions}


def test_a_gpu_gets_no_rewrite_for_a_cpu():
    model = parse("m (float[1,2,4,4] x) => (y) {y = GlobalMaxPool(x)}")
    assert compile_model(model).report.decisions
    assert not compile_model(model, iree_flags=["--iree-hal-target-device=cuda"]).report.decisions


@pytest.mark.parametrize(
    ("module", "name", "changed"),
    [
        (dispatches, "_WORKLOAD", re.compile("another_op")),
        (dispatches, "_LAYOUT", re.compile("another_op")),
        (registers, "_ANNOTATE", "builtin.module(no-such-pass)"),
        (registers, "_ANNOTATE", "builtin.module()"),
    ],
)
def test_a_guard_that_cannot_read_iree_says_so(module, name, changed, monkeypatch):
    monkeypatch.setattr(module, name, changed)
    with pytest.raises(UpstreamChanged, match="install the versions"):
        compile_model(parse(PLAIN_IF), skip=["fuse"])


def test_iree_compile_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(tool, "IREE_SECONDS", 0.01)
    with pytest.raises(FixupError, match="iree-compile did not finish"):
        compile_model(parse(PLAIN_IF))


def test_the_version():
    assert command("torch-mlir-fixup", "--version").stdout.startswith("torch-mlir-fixup 0.")


def test_a_kernel_of_one_element_from_a_dynamic_tensor_alarms_no_guard():
    model = parse(
        "m (float[1,N,4] b, float[1,1,N] s, int64[1] cap) => (y) {y = NonMaxSuppression(b, s, cap)}"
    )
    with compile_model(model) as compiled:
        assert compiled.files()[0].exists()


def test_an_input_of_a_type_that_torch_mlir_lacks_is_refused():
    model = parse("m (int2[4] x) => (float[4] y) {y = Cast <to = 1> (x)}", 25)
    with pytest.raises(FixupError, match=r"si2.*wider element type"):
        compile_model(model)
