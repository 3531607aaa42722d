"""The many forms of the ops of `ai.onnx.ml`. Both the op and its decomposition run in onnxruntime."""

from itertools import product

import numpy as np
import pytest

from decompositions.classical import (
    FEATURES,
    TRANSFORMS,
    decomposed,
    model_of,
    normal,
    random_ensemble,
    random_machine,
    random_trees,
    samples,
)
from support.running import assert_same, run_ort
from torch_mlir_fixup.errors import FixupError

NAN = float("nan")
NUMBERS = [np.float32, np.float64, np.int32, np.int64]


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def assert_equal(op, x, may_decline=None, **attrs):
    inputs = x if isinstance(x, dict) else {"x": x}
    model = model_of(op, inputs, **attrs)
    plain, reasons = decomposed(model)
    if reasons and may_decline:
        assert may_decline in reasons[0]
        return
    assert not any(node.domain for node in plain.graph.node), reasons
    feeds = [inputs, {name: array[:1] for name, array in inputs.items()}]
    wanted = run_ort(model, feeds)
    assert not isinstance(wanted[0], str), wanted
    for got, want in zip(run_ort(plain, feeds), wanted):
        if isinstance(want, str):
            assert isinstance(got, str)
        else:
            assert_same(got, want, 1e-3 if attrs.get("post_transform") in ("PROBIT", 4) else 1e-5)


def assert_both_fail(op, inputs, **attrs):
    model = model_of(op, inputs, **attrs)
    plain, reasons = decomposed(model)
    assert not reasons
    assert all(isinstance(run_ort(each, [inputs])[0], str) for each in (model, plain))


def leaf_targets(rng, count, pattern):
    return {
        "first": lambda tree: [0],
        "last": lambda tree: [count - 1],
        "all": lambda tree: range(count),
        "by tree": lambda tree: [tree % count],
        "by leaf": lambda tree: rng.integers(count, size=rng.integers(1, 3)),
    }[pattern]


@pytest.mark.parametrize("pattern", ["first", "last", "all", "by tree", "by leaf"])
@pytest.mark.parametrize(("classes", "bases"), [(1, 0), (1, 1), (2, 0), (2, 1), (2, 2), (3, 0), (3, 3)])
def test_tree_classifier(rng, classes, bases, pattern):
    for transform, lowest in product(TRANSFORMS, [0, -1]):
        assert_equal(
            "TreeEnsembleClassifier",
            samples(rng, rng.choice(NUMBERS)),
            may_decline="unwritten"
            if classes == 2 and (transform == "PROBIT" or pattern == "by leaf")
            else None,
            **random_trees(
                rng,
                "class",
                leaf_targets(rng, classes, pattern),
                trees=int(rng.integers(2, 5)),
                lowest=lowest,
            ),
            classlabels_int64s=[7, 5, 6][:classes],
            base_values=rng.uniform(-0.2, 0.2, bases).tolist(),
            post_transform=transform,
        )


@pytest.mark.parametrize("pattern", ["last", "all", "by tree", "by leaf"])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressor(rng, aggregate, pattern):
    for count, has_bases in product([1, 3], [False, True]):
        assert_equal(
            "TreeEnsembleRegressor",
            samples(rng, rng.choice(NUMBERS[:2])),
            **random_trees(rng, "target", leaf_targets(rng, count, pattern), trees=int(rng.integers(1, 11))),
            n_targets=count,
            aggregate_function=aggregate,
            base_values=normal(rng, count * has_bases),
            post_transform=str(rng.choice(TRANSFORMS[:4])),
        )


@pytest.mark.parametrize("aggregate", range(4))
def test_tree_ensemble(rng, aggregate):
    for transform, count in product(range(5), [1, 3]):
        dtype = rng.choice(NUMBERS[:2])
        attrs = random_ensemble(rng, dtype, count)
        assert_equal(
            "TreeEnsemble",
            samples(rng, dtype),
            version=5,
            aggregate_function=aggregate,
            post_transform=transform,
            **attrs,
        )


STUMP = {
    "n_targets": 1,
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_featureids": [0, 0, 0],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_values": [1.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [3.0, 4.0],
}


def test_thresholds_keep_float64():
    precise = {"nodes_values": [], "nodes_values_as_tensor": np.array([1 + 1e-12, 0, 0])}
    assert_equal("TreeEnsembleRegressor", np.array([[1], [1 + 1e-12], [1 + 2e-12]]), **STUMP | precise)


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
def test_thresholds_that_are_no_numbers(rng, mode):
    for threshold in (NAN, np.inf, -np.inf):
        change = {"nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"], "nodes_values": [threshold, 0.0, 0.0]}
        assert_equal("TreeEnsembleRegressor", np.float32([[NAN], [np.inf], [-np.inf], [0]]), **STUMP | change)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_falsenodeids": [9, 0, 0]}, "missing node"),
        ({"nodes_falsenodeids": [-1, 0, 0]}, "negative"),
        ({"nodes_nodeids": [0, 1, 1]}, "same id"),
        ({"nodes_treeids": [0, 1, 0]}, "lie together"),
        ({"nodes_featureids": [-1, 0, 0]}, "negative feature"),
        ({"nodes_featureids": [3, 0, 0]}, "at least 4 features"),
        ({"nodes_featureids": [0, 0]}, "differ in length"),
        ({"nodes_modes": ["BRANCH_LIKE", "LEAF", "LEAF"]}, "unknown mode"),
        ({"target_ids": [0, 1]}, "no target"),
        ({"target_nodeids": [1, 1]}, "no weight"),
        ({"target_nodeids": [1, 5]}, "missing node"),
        ({"base_values": [1.0, 2.0]}, "base value"),
        ({"post_transform": "CUBE"}, "no post_transform"),
        ({"nodes_values": [], "nodes_values_as_tensor": np.zeros(3)}, "vector of float32"),
    ],
)
def test_a_malformed_tree_is_declined(rng, change, reason):
    _, reasons = decomposed(model_of("TreeEnsembleRegressor", {"x": samples(rng)}, **STUMP | change))
    assert reason in reasons[0]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"nodes_truenodeids": [1, 2, 0, 0], "nodes_falsenodeids": [3, 3, 0, 0]}, "false child is shared"),
        ({"nodes_missing_value_tracks_true": [0, 1, 0, 0]}, "changes its way with NaN"),
        ({}, None),
    ],
)
def test_chains_of_categories(rng, change, reason):
    chain = {
        "nodes_treeids": [0] * 4,
        "nodes_nodeids": [0, 1, 2, 3],
        "nodes_featureids": [0] * 4,
        "nodes_modes": ["BRANCH_EQ", "BRANCH_EQ", "LEAF", "LEAF"],
        "nodes_values": [1.0, 2.0, 0.0, 0.0],
        "nodes_truenodeids": [2, 2, 0, 0],
        "nodes_falsenodeids": [1, 3, 0, 0],
        "target_nodeids": [2, 3],
    }
    attrs, x = STUMP | chain | change, samples(rng)
    if reason:
        assert reason in decomposed(model_of("TreeEnsembleRegressor", {"x": x}, **attrs))[1][0]
    else:
        assert_equal("TreeEnsembleRegressor", x, **attrs)


@pytest.mark.parametrize(("child", "reason"), [(0, "cycle"), (2, "two paths"), (12, "missing node")])
def test_a_malformed_ensemble_is_declined(rng, child, reason):
    attrs = random_ensemble(rng, np.float32, 1)
    attrs["nodes_truenodeids"][0] = child
    assert reason in decomposed(model_of("TreeEnsemble", {"x": samples(rng)}, version=5, **attrs))[1][0]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_models(rng, transform):
    for count in (1, 2, 4):
        attrs = {"coefficients": normal(rng, count * FEATURES), "post_transform": transform}
        x = samples(rng)
        assert_equal(
            "LinearRegressor",
            np.nan_to_num(x, posinf=1, neginf=1),
            targets=count,
            intercepts=normal(rng, 2),
            **attrs,
        )
        assert_equal(
            "LinearClassifier",
            samples(rng, rng.choice(NUMBERS)),
            may_decline="unwritten" if count == 1 else None,
            intercepts=normal(rng, count),
            classlabels_ints=[7, 5, 6, 1][: max(count, 2)],
            **attrs,
        )


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("classes", [2, 3, 5])
def test_support_vector_classifier(rng, classes, kernel):
    for transform, has_probabilities in product(["NONE", str(rng.choice(TRANSFORMS[1:4]))], [False, True]):
        x = samples(rng, rng.choice(NUMBERS))
        x[np.isinf(x)] = 0
        assert_equal(
            "SVMClassifier",
            x,
            post_transform=transform,
            **random_machine(rng, classes, kernel, has_probabilities),
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_classifier_without_support_vectors(rng, classes):
    for transform, sign in product(TRANSFORMS[:4], [abs, float]):
        coefficients = list(map(sign, normal(rng, classes * FEATURES)))
        attrs = {"classlabels_ints": [7, 5, 6][:classes], "rho": [0.1], "kernel_params": [0.0] * 3}
        assert_equal(
            "SVMClassifier",
            samples(rng, np.int64),
            coefficients=coefficients,
            post_transform=transform,
            **attrs,
        )


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_regressor(rng, kernel):
    for count, one_class in product([0, 4], [0, 1]):
        attrs = {
            "kernel_type": kernel,
            "kernel_params": [0.3, 0.2, 3.0],
            "rho": [0.1],
            "one_class": one_class,
        }
        vectors = {
            "support_vectors": normal(rng, count * FEATURES),
            "coefficients": normal(rng, count or FEATURES),
        }
        assert_equal("SVMRegressor", samples(rng), n_supports=count, **vectors, **attrs)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_features(rng, dtype):
    x = samples(rng, dtype)
    x[1] = 0
    for given in (x, x[0]):
        for norm in ("MAX", "L1", "L2"):
            assert_equal("Normalizer", given, norm=norm)
        for count in (1, FEATURES):
            assert_equal("Scaler", given, offset=normal(rng, count), scale=normal(rng, count))
    assert_equal("FeatureVectorizer", {"a": x, "b": x[:, :, None], "c": x}, inputdimensions=[2, 3, 5])
    assert_equal("ArrayFeatureExtractor", {"x": x, "i": np.array([[2, 0], [1, 1]])})


@pytest.mark.parametrize("count", [1, 2, FEATURES])
def test_imputer(rng, count):
    for x, missing in product([samples(rng), np.float32([NAN, 1, NAN])], [NAN, 1.0]):
        assert_equal("Imputer", x, imputed_value_floats=normal(rng, count), replaced_value_float=missing)
    assert_equal(
        "Imputer", samples(rng, np.int64), imputed_value_int64s=[7, 8, 9][:count], replaced_value_int64=1
    )


@pytest.mark.parametrize("version", [2, 4])
def test_label_encoder(rng, version):
    keys = [1.0, NAN, -0.0, 1.0, np.inf, -1.5, 2.0]
    assert_equal(
        "LabelEncoder", samples(rng), version=version, keys_floats=keys, values_int64s=list(range(7))
    )
    assert_equal(
        "LabelEncoder",
        samples(rng, np.int64),
        version=version,
        keys_int64s=[1],
        values_floats=[0.5],
        default_float=9.0,
    )


def test_label_encoder_of_tensors(rng):
    tables = {"keys_tensor": np.array([0.5, NAN, -2]), "values_tensor": np.array([1.0, 2, 3])}
    for default in ({}, {"default_float": 4.0}, {"default_tensor": np.array([8.0])}):
        assert_equal("LabelEncoder", samples(rng, np.float64), version=4, **tables, **default)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_one_hot_encoder(rng, dtype):
    assert_equal("OneHotEncoder", samples(rng, dtype), cats_int64s=[1, 0, -2, 1])


def test_errors_stay_errors():
    x = np.float32([[1, NAN]])
    assert_both_fail("Binarizer", {"x": x})
    assert_both_fail("OneHotEncoder", {"x": np.array([1, 2])}, cats_int64s=[1], zeros=0)
    assert_both_fail("Scaler", {"x": x[0]}, offset=[0.0] * 3, scale=[1.0] * 3)
    for indices in ([2], [-1], []):
        assert_both_fail("ArrayFeatureExtractor", {"x": x, "i": np.array(indices, np.int64)})


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("LabelEncoder", {"keys_int64s": [1], "values_strings": ["a"]}),
        ("LabelEncoder", {"keys_int64s": [1], "values_tensor": np.array(["a"], object)}),
        ("CategoryMapper", {"cats_int64s": [1], "cats_strings": ["a"]}),
        ("OneHotEncoder", {"cats_strings": ["a"]}),
        ("LinearClassifier", {"coefficients": [1.0], "classlabels_strings": ["a", "b"]}),
        ("TreeEnsembleClassifier", {"classlabels_strings": ["a", "b"]}),
    ],
)
def test_strings_are_refused_by_name(op, attrs):
    with pytest.raises(FixupError, match=rf"{op} '\w+': it works on strings\n.*integer labels"):
        decomposed(model_of(op, {"x": np.array([[1]])}, **attrs))
