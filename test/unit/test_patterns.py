"""The public patterns, and our passes as guests in another's pipeline."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from torch_mlir import rewrite
from torch_mlir.passmanager import PassManager

from support.models import CHECKED, PLAIN_IF, UNREPAIRABLE
from support.running import command, lower, parse, to_mlir, to_onnx
from torch_mlir_fixup import targets
from torch_mlir_fixup.backends.iree.flags import processor_of
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.ir.mlir_reader import backend_context, parse_module
from torch_mlir_fixup.onnx_io import import_onnx
from torch_mlir_fixup.onnx_io.importer import import_program
from torch_mlir_fixup.passes import Report, add_fixup_pass, add_fixup_pipeline
from torch_mlir_fixup.passes.framework.options import checked_options
from torch_mlir_fixup.passes.framework.runner import Runner
from torch_mlir_fixup.passes.framework.stages import PIPELINE
from torch_mlir_fixup.patterns import populate_if_patterns

CASES = Path(__file__).parents[1] / "e2e/cases"
WITH_IFS = [path for path in sorted(CASES.glob("*.onnxtxt")) if " If" in path.read_text()]
DRIVERS = [rewrite.walk_and_apply_patterns, rewrite.apply_patterns_and_fold_greedily]
NEG_TO_ABS = """
from torch_mlir import ir

def neg_to_abs(op, rewriter):
    if op.attributes["name"].value != "onnx.Neg":
        return True
    with rewriter.ip, op.location:
        attributes = {"name": ir.StringAttr.get("onnx.Abs")}
        new = ir.Operation.create("torch.operator", [op.result.type], list(op.operands), attributes)
    rewriter.replace_op(op, new)

def populate_patterns(patterns):
    patterns.add("torch.operator", neg_to_abs)
"""


def run_passes(module, *names):
    pm = PassManager("builtin.module", context=module.context)
    reports = [add_fixup_pass(pm, name) if "fixup" in name else pm.add(name) for name in names]
    pm.run(module.operation)
    return reports[0]


def apply_patterns(module, driver, *populate):
    with module.context:
        patterns = rewrite.RewritePatternSet()
        for add in (populate_if_patterns, *populate):
            add(patterns)
        driver(module.operation, patterns.freeze())
    module.operation.verify()


@pytest.mark.parametrize("path", WITH_IFS, ids=lambda path: path.stem)
def test_the_patterns_prune_as_the_graph_does(path):
    by_patterns, by_graph = (import_onnx(path) for _ in range(2))
    decided = run_passes(by_patterns, "fixup-decide-branches")
    apply_patterns(by_patterns, rewrite.walk_and_apply_patterns)
    pruned = run_passes(by_graph, "fixup-prune-branches", "fixup-decide-branches")
    apply_patterns(by_graph, rewrite.walk_and_apply_patterns)
    assert decided.decisions == pruned.decisions
    for module in (by_patterns, by_graph):
        # This removes what the pruned branch alone had used.
        run_passes(module, "fixup-infer-types")
    assert str(by_patterns.body.operations[0].regions[0].blocks[0]) == str(
        by_graph.body.operations[0].regions[0].blocks[0]
    )


@pytest.mark.parametrize("driver", DRIVERS)
def test_beside_a_users_pattern(driver):
    exec(NEG_TO_ABS, names := {})
    module = import_onnx(parse(PLAIN_IF))
    run_passes(module, "fixup-decide-branches")
    apply_patterns(module, driver, names["populate_patterns"])
    text = str(module)
    assert [word in text for word in ("prim.If", "onnx.Abs", "onnx.Neg", "fixup.keep")] == [1, 1, 0, 0]
    assert "torch.operator" not in lower(text)


@pytest.mark.parametrize("driver", DRIVERS)
def test_two_live_ranks_are_left_alone(driver):
    module = import_onnx(parse(UNREPAIRABLE))
    run_passes(module, "fixup-decide-branches")
    apply_patterns(module, driver)
    assert "onnx.If" in str(module)


def test_marks_do_not_mislead_a_later_pipeline():
    module = import_onnx(parse(CHECKED))
    run_passes(module, "fixup-decide-branches")
    named = module.operation.get_asm(enable_debug_info=True)
    assert to_mlir(named).count("\n") == to_mlir(parse(CHECKED)).count("\n")
    assert "If 'r'" in to_mlir(named)


def test_a_loaded_pattern_runs_and_its_error_leaves_the_module(tmp_path):
    (file := tmp_path / "mine.py").write_text(NEG_TO_ABS)
    assert "onnx.Abs" in to_mlir(parse(PLAIN_IF), load=file)
    file.write_text(NEG_TO_ABS.replace("return True", "return 1 / 0"))
    module = import_onnx(parse(PLAIN_IF))
    before = str(module)
    add_fixup_pipeline(pm := PassManager("builtin.module", context=module.context), load=file)
    with pytest.raises(FixupError, match=r"mine.py:6: ZeroDivisionError"):
        pm.run(module.operation)
    assert str(module) == before


SPY = """
def spy(op, rewriter):
    with open(__file__ + ".log", "a") as log:
        print(type(op).__name__, op.attributes["name"], *op.results.types, file=log)
    return True

def populate_patterns(patterns):
    patterns.add("torch.operator", spy)
"""
# It changes the IR and not the model, so the function makes the trip through MLIR.
DEAD_OP = """
from torch_mlir import ir

def add_dead_op(op, rewriter):
    with rewriter.ip:
        ir.Operation.create("torch.constant.none", [ir.Type.parse("!torch.none")])

def populate_patterns(patterns):
    patterns.add("func.return", add_dead_op)
"""
FUSE_GEMM = Path(__file__).parents[2] / "examples/out_of_tree/fuse_gemm.py"


@pytest.fixture
def loaded(tmp_path):
    def write(text):
        (tmp_path / "mine.py").write_text(text)
        return tmp_path / "mine.py"

    return write


def dense_layer():
    model = parse("m (float[N,64] x) => (float[N,64] y) {p = MatMul(x, w) s = Add(p, b) y = Softmax(s)}")
    for name, shape in (("w", (64, 64)), ("b", (64,))):
        array = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def test_patterns_see_the_same_typed_ops_on_every_route(loaded, save, tmp_path):
    file, model, log = loaded(SPY), save(dense_layer()), tmp_path / "mine.py.log"
    stock = command("torch-mlir-import-onnx", model).stdout
    module = import_onnx(model)
    add_fixup_pipeline(pm := PassManager("builtin.module", context=module.context), load=file)
    pm.run(module.operation)
    seen = log.read_text().splitlines()
    assert seen[2:] == [
        f'OperatorOp "onnx.{op}" !torch.vtensor<[?,64],f32>' for op in ("MatMul", "Add", "Softmax")
    ]
    command("torch-mlir-fixup-opt", "--onnx-fixup-pipeline", "--load", file, input=stock)
    for suffix in ("vmfb", "mlir", "onnx"):
        command("torch-mlir-fixup", model, "--load", file, "-o", tmp_path / f"out.{suffix}")
    assert log.read_text().splitlines() == seen * 5


def test_the_example_pattern_keeps_the_model_right(cli, save):
    done = cli(save(dense_layer()), "--load", FUSE_GEMM, "--check", "-o", "m.vmfb")
    assert (done.returncode, "fuse_gemm.py have rewritten 'm'" in done.stderr) == (0, True), done.stderr
    repaired = to_onnx(dense_layer(), load=FUSE_GEMM)
    assert [node.op_type for node in repaired.graph.node] == ["Gemm", "Softmax"]
    assert repaired.graph.initializer == dense_layer().graph.initializer


def test_check_finds_a_wrong_pattern(cli, save, loaded):
    done = cli(save(PLAIN_IF), "--load", loaded(NEG_TO_ABS), "--check", "-o", "m.onnx")
    assert "--check found a mismatch" in done.stderr


@pytest.mark.parametrize("path", sorted(CASES.glob("*.onnxtxt")), ids=lambda path: path.stem)
def test_the_trip_through_mlir_loses_nothing(path, loaded):
    def outcome(**options):
        try:
            return to_mlir(parse(path.read_text()), **options).partition("{-#")[0]
        except FixupError as error:
            return str(error)

    assert outcome(load=loaded(DEAD_OP)) == outcome()


def test_weights_keep_their_fast_layout(loaded):
    reports = [Report(), Report()]
    for report, load in zip(reports, ([], loaded(DEAD_OP))):
        program = import_program(dense_layer(), Path())
        target = targets.iree_module(processor_of([]))
        Runner(PIPELINE, checked_options(PIPELINE, {"load": load}), target).run(program, report)
    assert reports[0].decisions == reports[1].decisions != []


@pytest.mark.parametrize("op", ["Mine", "Relu"])
def test_a_custom_op_that_a_pattern_renames_becomes_a_standard_one(op, loaded):
    model = parse(f'<opset_import: ["": 17, "my": 1]> m (float[2] x) => (float[2] y) {{y = my.{op}(x)}}')
    rename = SPY.replace("    return True", """    op.attributes["name"] = ir.StringAttr.get("onnx.Abs")""")
    text = to_mlir(model, report := Report(), load=loaded("from torch_mlir import ir" + rename))
    assert report.unsupported == []
    assert "torch.aten.abs" in lower(text)


def test_a_pattern_may_make_torch_ops_but_not_for_onnx_output(loaded):
    text = NEG_TO_ABS.replace('create("torch.operator"', 'create("torch.aten.abs"')
    file = loaded(text.replace(", attributes)", ")"))
    assert "torch.aten.abs" in lower(to_mlir(parse(PLAIN_IF), load=file))
    assert to_onnx(parse(PLAIN_IF), report := Report(), load=file) == to_onnx(parse(PLAIN_IF))
    assert report.warnings == [
        f"the patterns of {file} make torch.aten.abs, so they are left out for ONNX output"
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("torch.constant.none", "torch.aten.abs", "make IR that does not verify: .*torch.aten.abs"),
        ("with rewriter.ip", "with ir.InsertionPoint(op.parent)", "change more than the body of 'main'"),
    ],
)
def test_a_pattern_that_breaks_the_ir(old, new, message, loaded):
    with pytest.raises(FixupError, match=f"mine.py {message}"):
        to_mlir(parse(PLAIN_IF), load=loaded(DEAD_OP.replace(old, new)))


T = "!torch.vtensor<[2],f32>"
OTHERS = f"""
func.func private @double(%a: i32 loc("a")) -> i32 {{
  %unused = arith.constant 3 : i32
  %b = arith.addi %a, %a overflow<nsw> : i32 loc("sum")
  return %b : i32
}}
func.func @calls(%a: i32) -> i32 {{
  %b = call @double(%a) : (i32) -> i32
  return %b : i32
}}
func.func @plain(%x: {T} {{my.arg = 1}}) -> ({T} {{my.result}}) attributes {{my.note = "kept"}} {{
  %unused = torch.constant.int 1
  %y = torch.aten.tanh %x : {T} -> {T} loc("f.py":3:4)
  return %y : {T}
}}
"""
REPAIRED = f"""
func.func @main(%c: !torch.vtensor<[],i1> loc("c.py":1:1), %x: {T} {{my.arg = 2}}) -> ({T} {{my.result}})
    attributes {{my.note = 1.5 : f64, torch.onnx_meta.opset_version = 17 : si64}} {{
  %k = "other.op"(%x) {{size = 3 : i8}} : ({T}) -> {T} loc("other")
  %y = torch.operator "onnx.If"(%c) {{my.if}} : (!torch.vtensor<[],i1>) -> {T} {{
    torch.operator_terminator %k : {T} loc("else.py":5:5)
  }}, {{
    %t = torch.operator "onnx.Elu"(%x) {{my.op = 7 : i16, torch.onnx.alpha = 0.1 : f64}} : ({T}) -> {T}
        loc("t")
    torch.operator_terminator %t : {T}
  }} loc("the if")
  return %y : {T} loc("return.py":9:9)
}}"""


def test_what_is_not_repaired_comes_out_as_it_went_in():
    context = backend_context()
    context.allow_unregistered_dialects = True
    module = parse_module(f"module attributes {{my.module}} {{{OTHERS}{REPAIRED}}}".encode(), context)

    def functions():
        return [op.get_asm(enable_debug_info=True, use_local_scope=True) for op in module.body.operations]

    before = functions()
    run_passes(module, "onnx-fixup-pipeline")
    *others, repaired = after = functions()
    assert others == before[:3]
    assert "my.module" in module.operation.attributes
    kept = 'my.arg my.result my.note my.if other.op 3_:_i8 7_:_i16 e-01_:_f64 c.py else.py return.py "the_if"'
    assert [word for word in ["prim.If", *kept.split()] if word.replace("_", " ") not in repaired] == []
    run_passes(module, "onnx-fixup-pipeline")
    assert functions() == after


@pytest.mark.parametrize("path", sorted(CASES.glob("*.onnxtxt")), ids=lambda path: path.stem)
def test_twice_equals_once_also_around_native_passes(path):
    if "refusals" in json.loads(path.with_suffix(".json").read_text()):
        pytest.skip("it is refused")
    module = import_onnx(path)
    run_passes(module, "cse", "onnx-fixup-pipeline")
    once = str(module)
    run_passes(module, "onnx-fixup-pipeline")
    assert str(module) == once
    run_passes(module, "canonicalize", "onnx-fixup-pipeline")
    assert "onnx.If" not in str(module)
