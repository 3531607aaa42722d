"""Real exports of scikit-learn and LightGBM give in a session what they give in onnxruntime."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import compose, ensemble, impute, linear_model, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

from support.running import session
from torch_mlir_fixup.errors import FixupError
from torch_mlir_fixup.runtime import InferenceSession


def data(rows, seed, has_gaps=False):
    """Four measurements and a category."""
    rng = np.random.default_rng(seed)
    x = np.c_[rng.standard_normal((rows, 4)), rng.integers(0, 6, rows)].astype(np.float32)
    y = x[:, 0] * x[:, 1] + x[:, 2] + x[:, 4] % 2 + rng.standard_normal(rows)
    if has_gaps:
        x[rng.random(x.shape) < 0.1] = np.nan
    return x, y


def training_data(classes, has_gaps):
    x, y = data(400, 0, has_gaps)
    return x, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) * 3 + 1 if classes else y


def assert_same_sessions(model, has_gaps=False):
    ours, theirs = InferenceSession(model.SerializeToString(), fallback=False), session(model)
    assert [(o.name, o.type) for o in ours.get_outputs()] == [(o.name, o.type) for o in theirs.get_outputs()]
    for rows in (1, 500):
        feed = {"X": data(rows, rows, has_gaps)[0]}
        for got, want in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            if isinstance(want, list):
                assert [list(row) for row in got] == [list(row) for row in want]
                got, want = ([list(row.values()) for row in maps] for maps in (got, want))
            np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4, strict=True)


def columns():
    return compose.make_column_transformer(
        (preprocessing.StandardScaler(), [0, 1]),
        (preprocessing.Normalizer(), [2, 3]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [4]),
    )


# Each with its number of classes, which is 0 for a regressor, and whether its input has NaNs.
ESTIMATORS = {
    "columns": (make_pipeline(columns(), linear_model.LogisticRegression()), 3, False),
    "imputed": (make_pipeline(impute.SimpleImputer(), linear_model.Ridge()), 0, True),
    "linear svc": (svm.LinearSVC(), 2, False),
    "svc": (svm.SVC(kernel="poly"), 3, False),
    "svc with probabilities": (svm.SVC(probability=True, random_state=0), 4, False),
    "svr": (svm.SVR(), 0, False),
    "tree": (tree.DecisionTreeRegressor(random_state=0), 0, False),
    # Their votes often tie, so that the order of a sum decides the label.
    "forest of two classes": (ensemble.RandomForestClassifier(30, random_state=0), 2, False),
    "forest of three": (ensemble.RandomForestClassifier(30, random_state=0), 3, False),
    "boosting": (ensemble.GradientBoostingClassifier(n_estimators=20, random_state=0), 2, False),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn(name):
    estimator, classes, has_gaps = ESTIMATORS[name]
    x, y = training_data(classes, has_gaps)
    assert_same_sessions(to_onnx(estimator.fit(x, y), x[:1]), has_gaps)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_lightgbm(classes):
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    estimator = kind(n_estimators=20, n_jobs=1, verbose=-1, min_data_per_group=5, cat_smooth=1)
    estimator.fit(*training_data(classes, has_gaps=True), categorical_feature=[4])
    model = onnxmltools.convert_lightgbm(estimator, initial_types=[("X", FloatTensorType([None, 5]))])
    assert_same_sessions(model, has_gaps=True)


def test_string_labels_are_refused_with_a_way_out():
    x, y = training_data(2, has_gaps=False)
    model = to_onnx(linear_model.LogisticRegression().fit(x, y.astype(str)), x[:1])
    with pytest.raises(FixupError, match=r"(?s)LinearClassifier.*strings.*integer labels"):
        InferenceSession(model.SerializeToString(), fallback=False).run(None, {"X": x})
