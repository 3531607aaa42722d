import json
import sys
from pathlib import Path

import pytest

from support.models import CHECKED, TWO_RANKS
from support.running import command, parse
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.passes.framework.stages import FLAGS, STAGES

SOURCE, GUARDED = (str(import_onnx(parse(text))) for text in (TWO_RANKS, CHECKED))
PIPELINE = "--onnx-fixup-pipeline"


def opt(*args, source=SOURCE, **options):
    return command("torch-mlir-fixup-opt", *args, input=source, **options)


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["-canonicalize", "--mlir-print-op-generic"],
        ["--no-such-flag"],
        ["fixup-missing.mlir"],
        ["--torch-onnx-to-torch-backend-pipeline"],
    ],
)
def test_without_our_flags_it_is_the_native_tool(args):
    ours, native = opt(*args), command("torch-mlir-opt", *args, input=SOURCE)
    assert (ours.returncode, ours.stdout) == (native.returncode, native.stdout)


def test_it_loads_no_heavy_module_for_that():
    code = "import sys, torch_mlir_fixup.tools.opt, torch_mlir_fixup.tools.fixup; print(*sys.modules)"
    assert {"onnx", "numpy", "torch_mlir.ir"}.isdisjoint(
        command(Path(sys.executable).name, "-c", code).stdout.split()
    )


@pytest.mark.parametrize(
    "args",
    [
        ["-onnx-fixup-pipeline=dim=C=3 strict", "-cse"],
        ["--pass-pipeline=builtin.module(onnx-fixup-pipeline{dim=C=3 strict=true},func.func(cse))"],
        [
            "--pass-pipeline",
            "builtin.module(\n func.func(cse, onnx-fixup-pipeline{input-shape={x=?, 3}}, cse), cse)",
        ],
        [
            "--fixup-assume=input-shape=x=?,3",
            "--cse",
            "--fixup-prune-branches",
            "--fixup-fold-constants",
            "--onnx-fixup-pipeline",
            "--cse",
        ],
    ],
)
def test_every_way_to_spell_a_pipeline(args):
    done = opt(*args)
    assert done.stdout == opt(f"{PIPELINE}=dim=C=3", "--cse").stdout, done.stderr
    assert "<[?,3],f32>" in done.stdout


def test_passes_run_in_the_order_given():
    lower = "--torch-onnx-to-torch-backend-pipeline"
    assert [opt(*order).returncode for order in ((PIPELINE, lower), (lower, PIPELINE))] == [0, 1]


def test_our_passes_leave_lowered_functions_alone():
    lowering = [PIPELINE, "--torch-onnx-to-torch-backend-pipeline", "--convert-torch-to-linalg"]
    done = opt(*lowering, "--fixup-safe-loops")
    assert "torch_c." in done.stdout, done.stderr


def test_bytecode_and_files(tmp_path):
    assert opt(PIPELINE, "--emit-bytecode", "-o", tmp_path / "a.mlirbc").returncode == 0
    assert (tmp_path / "a.mlirbc").read_bytes().startswith(b"ML\xefR")
    assert opt(tmp_path / "a.mlirbc", PIPELINE).stdout == opt(PIPELINE, "-").stdout


def test_print_flags():
    done = opt(PIPELINE, "--cse", "--mlir-print-ir-after-all", "--mlir-print-debuginfo")
    assert "loc(" in done.stdout
    dumped = [line.split()[-3] for line in done.stderr.splitlines() if "IR Dump After" in line]
    assert dumped[0] == "fixup-upgrade-opset"
    assert dumped[-3:] == ["fixup-convert-if", "onnx-fixup-pipeline", "cse"]
    assert done.stdout == opt(PIPELINE, "--cse", "--mlir-print-debuginfo").stdout
    assert opt(PIPELINE, "--cse", "--mlir-print-ir-before=onnx-fixup-pipeline").stderr.count("IR Dump") == 1


@pytest.mark.parametrize("flag", [PIPELINE, f"{PIPELINE}=input-shape={{x=?, 3}} strict"])
def test_a_dumped_pipeline_runs_again(flag):
    done = opt("--cse", flag, "--torch-onnx-to-torch-backend-pipeline", "--dump-pass-pipeline")
    pipeline = done.stderr.partition("\n")[2].partition("\n\n")[0]
    again = opt("--pass-pipeline", pipeline)
    assert (again.returncode, again.stdout) == (0, done.stdout), again.stderr


@pytest.mark.parametrize("display", ["tree", "list"])
def test_timing_as_json(display):
    flags = ["--mlir-timing", "--mlir-output-format", "json", f"--mlir-timing-display={display}"]
    names = {entry["name"] for entry in json.loads(opt("--onnx-fixup-repair", "--cse", *flags).stderr)}
    assert {"Parser", "onnx-fixup-repair", "CSEPass", "Total"} <= names
    assert ("fixup-sink-consumers" in names) == (display == "list")


@pytest.mark.parametrize("local", [[], ["--mlir-pass-pipeline-local-reproducer"]])
def test_a_reproducer_replays_a_native_failure_behind_our_pass(local, tmp_path):
    passes = ["--fixup-infer-types", "--torch-onnx-to-torch-backend-pipeline"]
    done = opt(*passes, f"--mlir-pass-pipeline-crash-reproducer={tmp_path / 'r.mlir'}", *local)
    again = opt("--run-reproducer", tmp_path / "r.mlir")
    first, replayed = (run.stderr.partition("error: ")[2].partition(":")[0] for run in (done, again))
    assert (again.returncode, replayed) == (1, first)
    assert ("fixup-infer-types" in (tmp_path / "r.mlir").read_text()) != bool(local)


def test_a_reproducer_runs_no_python_file_by_itself(tmp_path):
    (file := tmp_path / "my patterns.py").write_text("def populate_patterns(patterns): pass")
    path = tmp_path / "r.mlir"
    done = opt(PIPELINE, "--load", file, "--mlir-generate-reproducer", path)
    assert "my patterns.py; give it with --load" in opt(path, "--run-reproducer").stderr
    assert opt(path, "--run-reproducer", "--load", file).stdout.split() == done.stdout.split()


def test_no_reproducer_is_written_unless_a_pass_fails(tmp_path):
    flag = f"--mlir-pass-pipeline-crash-reproducer={tmp_path / 'r.mlir'}"
    assert [opt(PIPELINE, flag, source=source).returncode for source in (SOURCE, "not.an_op")] == [0, 1]
    assert list(tmp_path.iterdir()) == []


def test_split_input_goes_on_after_an_error_and_keeps_line_numbers(tmp_path):
    (path := tmp_path / "two.mlir").write_text(text := f"{SOURCE}// -----\n{GUARDED}// -----\n{SOURCE}")
    done = opt(f"{PIPELINE}=strict", "--split-input-file", path)
    line = [number for number, line in enumerate(text.splitlines(), 1) if "onnx.If" in line][1]
    assert (done.returncode, done.stdout.count("func.func"), done.stdout.count("// -----")) == (1, 2, 2)
    assert done.stderr.startswith(f"{path}:{line}:")


@pytest.mark.parametrize(
    ("source", "comment", "status"),
    [
        (GUARDED, "expected-error @below {{--strict forbids}}", 0),
        (GUARDED, "expected-error-re @+1 {{If {{.*}} needs}}", 0),
        (GUARDED, "expected-error @below {{other words}}", 1),
        (GUARDED, "nothing is expected", 1),
        (SOURCE, "expected-error @below {{never comes}}", 1),
    ],
    ids=range(5),
)
def test_verify_diagnostics(source, comment, status):
    lines = [f"// {comment}\n{line}" if "onnx.If" in line else line for line in source.splitlines()]
    assert opt(f"{PIPELINE}=strict", "--verify-diagnostics", source="\n".join(lines)).returncode == status


def test_it_verifies_a_native_error_too():
    source = "// expected-error @below {{not found}}\n// expected-note @below {{Available}}\nnot.an_op"
    assert opt(PIPELINE, "--verify-diagnostics", source=source).returncode == 0


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--fixup-nothing", "there is no pass"),
        (f"{PIPELINE}=colour=red", "its options are: strict, input-shape"),
        (f"{PIPELINE}=sink-budget=many", "a whole number"),
        (f"{PIPELINE}=dim=Q=1", "the valid names are: 'N', 'C'"),
        ("--pass-pipeline=builtin.module(onnx-fixup-pipeline", "do not match"),
        ("--pass-pipeline=builtin.module(onnx-fixup-repair{}(fixup-assume))", "cannot be edited"),
        ("--pass-pipeline=builtin.module(onnx-fixup-repair(fixup-assume))", "cannot be edited"),
        ("--mlir-print-ir-before=cse,fixup-nothing", "there is no pass 'fixup-nothing'"),
        ("--run-reproducer", "no mlir_reproducer"),
    ],
)
def test_a_bad_flag(flag, message, tmp_path):
    done = opt(flag, "-o", tmp_path / "out.mlir")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in done.stderr


def test_help_lists_our_passes_and_the_native_ones():
    words = opt("--help").stdout.replace(",", " ").split()
    assert {word for word in words if word.startswith(("--fixup-", "--onnx-fixup-"))} == {
        f"--{flag}" for flag in FLAGS
    }
    assert "--canonicalize" in words
    assert {stage.pass_name for stage in STAGES.values()} <= {word.lstrip("-") for word in words}
