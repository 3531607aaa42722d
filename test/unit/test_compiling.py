"""`-o model.vmfb` and `--externalize-params`."""

import importlib.util
import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from decompositions.table.reductions import COUNT
from support.models import CHECKED
from support.running import command, floats, parse, run_module
from torch_mlir_fixup.backends.iree import compiling, dispatches
from torch_mlir_fixup.backends.iree.flags import all_flags, processor_of
from torch_mlir_fixup.compiler import compile_model, steps
from torch_mlir_fixup.passes.workarounds.iree_defects import NO_DISTRIBUTION

DOUBLES = "main (double[2] x) => (double[2] y) {y = Add(x, x)}"
FOREIGN = """<ir_version: 10, opset_import: ["": 17, "com.example": 1]>
main (float[2] x) => (float[2] y) <float[2] a, float[2] b> {
    a = com.example.First(x) b = com.example.First(a) y = com.example.Second(b) }"""


def weighted():
    model = parse("main (float[N,20] x) => (float[N,30] y) {p = MatMul(x, w) y = Add(p, b)}")
    arrays = {"w": floats(20, 30), "b": floats(30)}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def run_next_command(stderr):
    name, *args = shlex.split(stderr.splitlines()[-1].removeprefix("next: "))
    return command(name, *args, "--output=@y.npy")


def test_the_printed_command_runs_the_module_with_its_flags_applied(cli, save):
    done = cli(save(DOUBLES), "-o", "my model.vmfb")
    assert "warning" not in done.stderr
    np.save("x.npy", x := np.array([1 + 1e-12, 3]))
    assert run_next_command(done.stderr).returncode == 0
    assert np.array_equal(np.load("y.npy"), x + x)


def test_run_time_checks_survive_optimisation(cli, save):
    done = cli(save(CHECKED), "-o", "m.vmfb", "--iree-opt-level=O2")
    np.save("x.npy", floats(2, 3, 4))
    assert "must be true" in run_next_command(done.stderr).stderr


def test_mlir_output_names_the_flags(cli, save):
    done = cli(save(DOUBLES), "-o", "m.mlir", "--report", "r.json")
    [flag] = json.loads(Path("r.json").read_text())["iree_flags"]
    assert f"warning: give iree-compile {flag}" in done.stderr


def test_the_users_flags_win():
    flags = all_flags(["--iree-a=1"], ["--iree-a=2", "--iree-hal-target-device=vulkan"])
    assert "--iree-a=1" not in flags
    assert not any("=local" in flag or "llvm-cpu" in flag for flag in flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-o", "m.vmfb", "--iree-no-such-flag"], "--iree-no-such-flag"),
        (["-o", "m.mlir", "--iree-opt-level=O1"], "needs -o FILE.vmfb"),
        (["--externalize-params"], "--save-params-to"),
        (["--externalize-params", "-o", "m.onnx"], "is for IREE"),
    ],
)
def test_bad_flags_write_nothing(flags, message, cli, save):
    done = cli(save(DOUBLES), *flags)
    assert (done.returncode, message in done.stderr) == (1, True)
    assert not list(Path().glob("m.*"))


def counting(cli, save):
    model = parse(f"main {COUNT}")
    model.graph.node[-1].name = "the sum"
    return cli(save(model), "-o", "m.vmfb", "--skip", "generated-operand", "--skip", "fuse")


def test_the_nodes_of_a_kernel_that_iree_rejects_are_compiled_without_fusion(cli, save):
    done = counting(cli, save)
    assert (done.returncode, "of that kernel are compiled without fusion" in done.stderr) == (0, True)
    assert run_module("m.vmfb", [[floats(5)]]) == [[5]]


def test_a_failure_of_iree_names_the_node_and_the_sizes_to_fix(cli, save, monkeypatch):
    monkeypatch.setattr(steps, "MAX_PLAINER_ATTEMPTS", 0)
    error = counting(cli, save).stderr
    assert "iree-compile failed at node 'the sum'" in error
    assert "--input-shape x=SIZE" in error
    assert ".mlir" not in error


def test_a_kernel_that_the_runtime_would_not_load_is_no_success(cli, save, monkeypatch):
    monkeypatch.setitem(dispatches._LIMITS, "bindings", 1)
    done = cli(save(DOUBLES), "-o", "m.vmfb")
    assert (done.returncode, "the runtime at most 1" in done.stderr) == (1, True)
    assert not Path("m.vmfb").exists()


def test_without_iree_it_names_the_extra(cli, save, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert '".[iree]"' in cli(save(DOUBLES), "-o", "m.vmfb").stderr


def test_unsupported_ops_are_named_all_at_once(cli, save):
    done = cli(save(FOREIGN), "-o", "m.mlir", "--report", "r.json")
    entries = json.loads(Path("r.json").read_text())["unsupported"]
    assert [(e["op"], e["count"], e["node"]) for e in entries] == [
        ("com.example.First", 2, "a"),
        ("com.example.Second", 1, "y"),
    ]
    assert (done.returncode, "--load" in done.stderr, Path("m.mlir").exists()) == (0, True, True)
    error = cli("model.onnx", "-q", "-o", "m.vmfb").stderr
    assert "First" in error and "Second" in error


def test_externalised_weights_leave_the_ir(cli, save):
    assert cli(save(weighted()), "--externalize-params", "-o", "m.mlir").returncode == 0
    text = Path("m.mlir").read_text()
    assert '#stream.parameter.named<"model"::"w">' in text
    assert "dense_resource" not in text
    assert floats(20, 30).tobytes() in Path("m_params.irpa").read_bytes()
    compiled = command("iree-compile", "m.mlir", *all_flags([], []), "-o", "m.vmfb")
    assert compiled.returncode == 0, compiled.stderr


def test_externalised_weights_are_checked_and_run(cli, save):
    done = cli(save(weighted()), "--externalize-params", "--check", "-o", "m.vmfb")
    assert done.returncode == 0, done.stderr
    np.save("x.npy", x := floats(2, 20))
    assert run_next_command(done.stderr).returncode == 0
    np.testing.assert_allclose(np.load("y.npy"), x @ floats(20, 30) + floats(30), atol=1e-4)


def test_the_kernels_sources_go_where_the_user_asks(cli, save):
    done = cli(save(weighted()), "-o", "m.vmfb", "--iree-hal-dump-executable-sources-to=kernels")
    assert done.returncode == 0, done.stderr
    # The bias is added on the way out, and the weights need no kernel to lay them out.
    assert [path.name for path in Path("kernels").iterdir()] == [
        "module_fixup_WeightProductWithEpilogue_0.mlir"
    ]


def test_a_register_that_stays_overwritten_is_a_warning_even_when_quiet(cli, save, monkeypatch):
    monkeypatch.setattr(compiling, "loses_a_value", lambda listing: True)
    done = cli(save(DOUBLES), "-q", "-o", "model.vmfb", "--report", "report.json")
    assert done.returncode == 0
    assert "warning: IREE overwrites a register" in done.stderr
    assert "overwrites a register" in json.loads(Path("report.json").read_text())["warnings"][-1]


def test_the_flags_of_this_cpu_name_this_cpu():
    assert processor_of(all_flags([], [])) == processor_of([]) is not None


def test_a_cpu_module_that_may_skip_work_is_compiled_again(cli, save, monkeypatch):
    runs, real = [], compiling._to_flatbuffer
    monkeypatch.setattr(dispatches, "repeats_a_workload", lambda folder: True)
    monkeypatch.setattr(compiling, "_to_flatbuffer", lambda *given: (runs.append(given[2]), real(*given)))
    assert "warning" not in cli(save(DOUBLES), "-q", "-o", "model.vmfb").stderr
    assert [NO_DISTRIBUTION in flags for flags in runs] == [False, True]


@pytest.mark.parametrize(("flags", "queues"), [([], False), (["--verify=true"], True)])
def test_the_host_allocates_unless_a_flag_needs_irees_own_tool(flags, queues):
    with compile_model(parse(DOUBLES), iree_flags=flags) as compiled:
        assert (b"queue.alloca" in compiled.files()[0].read_bytes()) == queues


def test_a_gpu_module_that_may_skip_work_gets_a_warning(cli, save, monkeypatch):
    gpu = ["-q", "-o", "model.vmfb", "--iree-hal-target-device=cuda"]
    assert "warning" not in cli(save(DOUBLES), *gpu).stderr
    monkeypatch.setattr(dispatches, "repeats_a_workload", lambda folder: True)
    done = cli(save(DOUBLES), *gpu)
    assert (done.returncode, "may then skip work" in done.stderr) == (0, True)
