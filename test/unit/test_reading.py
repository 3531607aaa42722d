"""Whatever onnxruntime loads, we read as it does, and our ONNX output loads there."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.running import assert_same, floats, parse, run_ort, to_mlir, to_onnx
from torch_mlir_fixup.errors import FixupError

X = {"x": floats(2, 3)}
MAIN = '<ir_version: 10, opset_import: ["": 17, "local": 1]> m (float[2,3] x) => (float[2,3] y)'
LOCAL = '<domain: "local", opset_import: ["": 17, "local": 1]>'
LEAKY = f"{LOCAL} Leaky <slope: float = 0.5> (a) => (b) {{b = LeakyRelu <alpha: float = @slope> (a)}}"


def assert_read_as_onnxruntime_does(model, feed=X):
    [wanted] = run_ort(model, [feed])
    [got] = run_ort(to_onnx(model), [feed])
    assert_same(got, wanted)
    assert "func.func" in to_mlir(model)
    return got


@pytest.mark.parametrize(("attribute", "slope"), [("", 0.5), ("<slope = 0.25>", 0.25)])
def test_a_default_attribute_of_a_function(attribute, slope):
    [y] = assert_read_as_onnxruntime_does(parse(f"{MAIN} {{y = local.Leaky {attribute} (x)}} {LEAKY}"))
    np.testing.assert_allclose(y, np.where(X["x"] < 0, slope * X["x"], X["x"]))


FUNCTIONS = {
    "an attribute that nobody gives": f"""{{y = local.F(x)}}
        {LOCAL} F <slope> (a) => (b) {{b = LeakyRelu <alpha: float = @slope> (a)}}""",
    "an attribute that is handed on": f"""{{y = local.F(x)}} {LEAKY}
        {LOCAL} F <s: float = 0.125> (a) => (b) {{b = local.Leaky <slope: float = @s> (a)}}""",
    "an attribute inside a branch": f"""{{y = local.F <s = 0.75> (x)}}
        {LOCAL} F <s> (a) => (b) {{c = Constant <value = bool {{1}}> () b = If(c) <
            then_branch = t () => (p) {{p = LeakyRelu <alpha: float = @s> (a)}},
            else_branch = e () => (q) {{q = Neg(a)}}>}}""",
    "two calls, and names that the caller has too": f"""{{t = local.F(x) y = local.F(t)}}
        {LOCAL} F (y) => (x) {{t = Neg(y) x = Exp(t)}}""",
    "an input that is left out": f"""{{top = Constant <value_float = 0.1> () y = local.F(x, "", top)}}
        {LOCAL} F (a, low, high) => (b) {{b = Clip(a, low, high)}}""",
    "an output that nothing reads": f"""{{y, unused = local.F(x)}}
        {LOCAL} F (a) => (b, c) {{b = Neg(a) c = Abs(a)}}""",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function(name):
    assert_read_as_onnxruntime_does(parse(f"{MAIN} {FUNCTIONS[name]}"))


def test_an_opset_that_only_a_function_imports():
    model = parse("""<ir_version: 10, opset_import: ["local": 1]>
        m (float[2,3,2] x) => (float[2,3,2] y) {y = local.F(x)}
        <domain: "local", opset_import: ["": 11]> F (a) => (b) {b = Softmax(a)}""")
    assert_read_as_onnxruntime_does(model, {"x": floats(2, 3, 2)})


def test_a_domain_that_only_a_function_imports():
    model = parse(f"""{MAIN} {{y = local.F(x)}}
        <domain: "local", opset_import: ["": 17, "com.microsoft": 1]>
        F (a) => (b) {{b = com.microsoft.Gelu(a)}}""")
    assert_read_as_onnxruntime_does(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{{y = local.F(x)}} {LOCAL} F (a) => (b) {{b = local.F(a)}}", "calls itself"),
        (f"{{y = local.Leaky(x, x)}} {LEAKY}", "too many inputs"),
    ],
)
def test_a_malformed_call(text, message):
    with pytest.raises(FixupError, match=message):
        to_onnx(parse(f"{MAIN} {text}"))


@pytest.mark.parametrize("versions", [(11, 17), (17, 11)])
@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_an_opset_that_is_listed_twice(domain, versions):
    model = parse("m (float[2,3,2] x) => (float[2,3,2] y) {y = Softmax(x)}", versions[0])
    model.opset_import.append(helper.make_opsetid(domain, versions[1]))
    assert_read_as_onnxruntime_does(model, {"x": floats(2, 3, 2)})


@pytest.mark.parametrize(
    ("code", "name", "kind"),
    [
        ("y = ReduceMax(x)", "axes", onnx.AttributeProto.INTS),
        ("e = Constant() f = Reshape(x, flat) y = Concat <axis = 0> (e, f)", "value_floats", 6),
    ],
)
def test_an_empty_list_attribute(code, name, kind):
    model = parse(f"m (float[2,3] x) => (float[] y) <int64[1] flat = {{-1}}> {{{code}}}")
    model.graph.node[0].attribute.add(name=name, type=kind)
    assert_read_as_onnxruntime_does(model)


def test_an_old_subgraph_lists_its_initializers_as_inputs():
    model = parse("""<ir_version: 3, opset_import: ["": 9]> m (bool c, float[2,3] x) => (float[2,3] y) {
        y = If(c) <then_branch = t (float[1] w) => (float[2,3] a) {a = Mul(x, w)},
                   else_branch = e () => (float[2,3] b) {b = Neg(x)}>}""")
    model.graph.node[0].attribute[0].g.initializer.append(numpy_helper.from_array(np.float32([3]), "w"))
    [y] = assert_read_as_onnxruntime_does(model, {"c": np.array(True), **X})
    np.testing.assert_allclose(y, 3 * X["x"])


def test_nodes_that_are_out_of_order():
    assert_read_as_onnxruntime_does(parse("m (float[2,3] x) => (float[2,3] y) {y = Neg(a) a = Exp(x)}"))


def with_sparse_weights(indices):
    model = parse("m (float[2,3] x) => (float[2,3] y) {y = Add(x, w)}")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(indices):
    [y] = assert_read_as_onnxruntime_does(with_sparse_weights(indices))
    np.testing.assert_allclose(y - X["x"], [[0, 5, 0], [0, 0, 7]], atol=1e-6)


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [1, 2, 3], [[0, 1], [2, 2]]])
def test_a_sparse_initializer_with_bad_indices(indices):
    with pytest.raises(FixupError, match="indices that do not fit"):
        to_onnx(with_sparse_weights(indices))


@pytest.mark.parametrize("opset", [10, 17, 21])
@pytest.mark.parametrize(
    "code",
    [
        "y = Add(x)",
        "y = Relu()",
        'y = Gather(x, "")',
        "y = Reshape(x)",
        "y = Conv(x)",
        "y = Concat <axis = 0> ()",
        'y = Concat <axis = 0> (x, "", x)',
        "y = Resize()",
        "y = Softmax()",
        "y = Where(x, x)",
        "y = LSTM <hidden_size = 1> (x)",
        "y = If() <then_branch = t () => (a) {a = Neg(x)}, else_branch = e () => (b) {b = Neg(x)}>",
        "y = Scan() <num_scan_inputs = 1, body = b (float v) => (float w) {w = Neg(v)}>",
    ],
)
def test_too_few_operands_are_bad_input(code, opset, cli, save):
    done = cli(save(parse(f"m (float[2,3] x) => (float[2,3] y) {{{code}}}", opset)), "-o", "out.mlir")
    assert done.returncode == 1
    assert "'y' " in done.stderr
