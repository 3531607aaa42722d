"""The ops of `ai.onnx.ml` in IREE. `test_classical.py` has many more forms, which need no compiler."""

from dataclasses import dataclass

import numpy as np

from decompositions.classical import normal, random_ensemble, random_machine, random_trees, samples
from decompositions.row import Row, one

RNG = np.random.default_rng(3)
EDGES = [{"x": samples(RNG)}, {"x": samples(RNG, rows=1)}, {"x": np.zeros((0, 3))}]


@dataclass(frozen=True)
class RowOfVersion5(Row):
    def model(self):
        model = super().model()
        [entry] = [entry for entry in model.opset_import if entry.domain == "ai.onnx.ml"]
        entry.version = 5
        return model


def spelled(value):
    if isinstance(value, np.ndarray):
        type = {"float32": "float", "float64": "double"}.get(value.dtype.name, value.dtype.name)
        return f"{type}[{len(value)}] {{{', '.join(map(str, value))}}}"
    return repr(value).replace("'", '"')


def ml(op, inputs="float[N,3] x", **attrs):
    written = ", ".join(f"{name} = {spelled(value)}" for name, value in attrs.items() if np.size(value))
    return one(f"ai.onnx.ml.{op} <{written}>", inputs, results=2 if op.endswith("Classifier") else 1)


def classifier(targets_of, classes, inputs="float[N,3] x", **attrs):
    trees = random_trees(RNG, "class", targets_of, trees=5)
    return ml("TreeEnsembleClassifier", inputs, classlabels_int64s=[7, 5, 6][:classes], **trees, **attrs)


def regressor(inputs, depth, **attrs):
    trees = random_trees(RNG, "target", lambda tree: RNG.integers(2, size=1), depth=depth)
    return ml("TreeEnsembleRegressor", inputs, n_targets=2, **trees, **attrs)


ROWS = [
    Row("scaler", ml("Scaler", "double[N,3] x", offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0]), "rejected"),
    Row("scaler", ml("Scaler", offset=[1.0], scale=[0.5, 2.0]), declines="as many offsets"),
    Row("normalizer", ml("Normalizer", norm="MAX"), "rejected", runs=EDGES),
    Row("normalizer", ml("Normalizer", "float[N,M] x", norm="L2")),
    Row("normalizer", ml("Normalizer", norm="L3"), declines="no norm"),
    Row(
        "imputer",
        ml("Imputer", imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan),
        "rejected",
        runs=EDGES,
    ),
    Row("imputer", ml("Imputer", "int64[N,M] x", imputed_value_int64s=[4, 5, 6, 7, 8])),
    Row("imputer", ml("Imputer", imputed_value_int64s=[4]), declines="its input's type"),
    Row(
        "feature-vectorizer",
        ml("FeatureVectorizer", "float[N,M] x, float[N,2,2] z", inputdimensions=[4, 5]),
        "rejected",
    ),
    Row("feature-vectorizer", ml("FeatureVectorizer", inputdimensions=[4, 5]), declines="one width for each"),
    Row("one-hot-encoder", ml("OneHotEncoder", cats_int64s=[1, 0, -2, 1]), "rejected", runs=EDGES),
    Row("one-hot-encoder", ml("OneHotEncoder", "int32[N] x", cats_int64s=[1]), declines="does not run it on"),
    Row(
        "label-encoder",
        ml("LabelEncoder", keys_floats=(np.arange(-40, 3) / 2).tolist(), values_int64s=list(range(43))),
        "rejected",
        runs=EDGES,
    ),
    Row("label-encoder", ml("LabelEncoder", "int64[N] x", keys_int64s=[1], values_floats=[2.5])),
    Row(
        "label-encoder", ml("LabelEncoder", keys_floats=[1.0], values_int64s=[1, 2]), declines="as many keys"
    ),
    Row(
        "linear-regressor",
        ml(
            "LinearRegressor",
            "float[N,F] x",
            coefficients=[0.1, 0.05],
            intercepts=[0.4],
            post_transform="PROBIT",
        ),
        "rejected",
        runs=[{"N": 9, "F": 2}, {"N": 0, "F": 2}],
    ),
    Row("linear-regressor", ml("LinearRegressor", coefficients=[1.0, 2.0]), declines="must have 2 features"),
    Row(
        "linear-classifier",
        ml(
            "LinearClassifier",
            coefficients=normal(RNG, 9),
            intercepts=normal(RNG, 3),
            classlabels_ints=[7, 5, 6],
            post_transform="SOFTMAX_ZERO",
        ),
        "rejected",
        runs=EDGES,
    ),
    Row(
        "linear-classifier",
        ml(
            "LinearClassifier",
            coefficients=normal(RNG, 3),
            intercepts=[0.0],
            classlabels_ints=[7, 5],
            post_transform="PROBIT",
        ),
        declines="unwritten",
    ),
    Row(
        "svm-regressor",
        ml(
            "SVMRegressor",
            n_supports=2,
            support_vectors=normal(RNG, 6),
            coefficients=[1.0, -1.0],
            rho=[0.1],
            kernel_type="POLY",
            kernel_params=[0.5, -0.2, 5.0],
        ),
        "rejected",
    ),
    Row("svm-regressor", ml("SVMRegressor", coefficients=[1.0], rho=[0.1]), declines="kernel_params"),
    Row("svm-classifier", ml("SVMClassifier", **random_machine(RNG, 3, "RBF", True)), "rejected", runs=EDGES),
    Row("svm-classifier", ml("SVMClassifier", **random_machine(RNG, 2, "SIGMOID", False))),
    Row(
        "svm-classifier", ml("SVMClassifier", **random_machine(RNG, 2, "COSINE", False)), declines="no kernel"
    ),
    Row(
        "tree-ensemble-classifier",
        classifier(lambda tree: [0], 2, post_transform="LOGISTIC"),
        "rejected",
        runs=EDGES,
    ),
    Row("tree-ensemble-classifier", classifier(lambda tree: [1], 2, "int64[1,3] x", base_values=[0.1, 0.2])),
    Row("tree-ensemble-classifier", classifier(lambda tree: RNG.integers(3, size=1), 3), runs=EDGES),
    Row("tree-ensemble-classifier", classifier(lambda tree: [2], 2), declines="no target"),
    Row(
        "tree-ensemble-regressor",
        regressor("double[N,3] x", 3, aggregate_function="MIN"),
        "rejected",
        runs=EDGES,
    ),
    Row("tree-ensemble-regressor", regressor("float[N,3] x", 0, base_values=[1.0, 2.0])),
    Row(
        "tree-ensemble-regressor",
        regressor("float[N,3] x", 1, aggregate_function="MEDIAN"),
        declines="no aggregate",
    ),
    Row("tree-kernel", classifier(lambda tree: RNG.integers(3, size=1), 3), runs=EDGES, for_iree=True),
    Row("tree-kernel", regressor("double[N,3] x", 6), runs=[{"N": 300}, {"N": 1}, {"N": 0}], for_iree=True),
    Row("tree-kernel", classifier(lambda tree: [2], 2), declines="no target", for_iree=True),
    RowOfVersion5(
        "tree-ensemble",
        ml("TreeEnsemble", "double[N,3] x", post_transform=2, **random_ensemble(RNG, np.float64, 2)),
        "rejected",
        runs=EDGES,
    ),
    RowOfVersion5(
        "tree-ensemble",
        ml("TreeEnsemble", **random_ensemble(RNG, np.float64, 2)),
        declines="vector of float32",
    ),
    Row("zip-map", ml("ZipMap", classlabels_int64s=[1, 2]), declines="must have 2 features"),
    Row("scaler", ml("Scaler", "float[N,3,M] x", offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0])),
    Row("imputer", ml("Imputer", "int64[N,M,2] x", imputed_value_int64s=[4, 5, 6, 7, 8])),
]
