import pickle

import numpy as np
import pandas
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)
from support.numbers import sample

from gpu_gp.sklearn.estimators import RuleClassifier, SymbolicClassifier, SymbolicRegressor

QUICK = {"generations": 5, "population": 100, "backend": "cpu", "random_state": 0}


@parametrize_with_checks(
    [
        SymbolicRegressor(**QUICK),
        SymbolicClassifier(**QUICK),
        RuleClassifier(**QUICK),
        SymbolicRegressor(**QUICK, method="gep"),
        SymbolicClassifier(**QUICK, method="gep"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [SymbolicRegressor, SymbolicClassifier, RuleClassifier])
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind(**QUICK))


def test_a_grid_search_over_a_pipeline_in_two_processes():
    X = sample(60, 2)
    pipeline = make_pipeline(StandardScaler(), SymbolicRegressor(**QUICK, threads=1))
    grid = {"symbolicregressor__max_nodes": [1, 30]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, X[:, 0] * X[:, 1])
    assert (
        search.best_params_ == {"symbolicregressor__max_nodes": 30} and search.best_score_ > 0.999
    )


def test_a_dataframe_keeps_its_names_and_types_under_pickle():
    X = pandas.DataFrame({"id": range(60), "rate %": sample(60, 1)[:, 0], "kind": ["a", "b"] * 30})
    X = X.astype({"kind": "category", "rate %": "Float64"})
    y = (X["rate %"] * np.where(X["kind"] == "a", 2, 3)).rename("cost").astype(float)
    fitted = pickle.loads(pickle.dumps(SymbolicRegressor(**QUICK).fit(X, y)))
    assert '"rate %"' in fitted.program_ and "kind ==" in fitted.formula_
    assert fitted.model_.outputs == ("cost",)
    np.testing.assert_allclose(fitted.predict(X), y)


@pytest.mark.parametrize("labels", [["?", "NA", " a"], ["Low", "LOW", "low"], [True, False]])
def test_any_labels_come_back(labels):
    x = np.arange(60) % len(labels)
    y = np.array(labels)[x]
    assert SymbolicClassifier(**QUICK).fit(x[:, None], y).predict(x[:, None]).tolist() == y.tolist()


@pytest.mark.parametrize(
    "labels", [["?", "NA", " a"], ["Low", "LOW", "low"], [True, False], [-1, 5, 90]]
)
def test_rules_speak_in_any_labels(labels):
    x = np.arange(60) % len(labels)
    y = np.array(labels)[x]
    fitted = RuleClassifier(**QUICK).fit(x[:, None], y)
    assert fitted.predict(x[:, None]).tolist() == y.tolist()
    assert {rule["class"] for rule in fitted.rules_} == set(labels)
    assert fitted.attribute_tracking(x[:, None], y).tolist() == [[1]] * 60


def test_importance_tracking_and_priors_keep_the_places_of_columns_left_out():
    a, b = np.random.default_rng(0).random((2, 300))
    X = pandas.DataFrame({"id": range(300), "copy": a, "same": 1, "a": a, "b": b})
    fitted = RuleClassifier(**QUICK, attribute_weights=[1, 0, 1, 1, 1]).fit(X, a > 0.5)
    assert fitted.feature_importances_.tolist() == [0, 0, 0, 1, 0]
    assert fitted.attribute_tracking(X).mean(axis=0).tolist() == [0, 0, 0, 1, 0]


def test_class_weights_are_no_evidence():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(400, 8)), rng.random(400) < 0.2
    assert len(RuleClassifier(**QUICK, class_weight={False: 2, True: 10}).fit(X, y).rules_) == 1


def test_balanced_classes_make_a_rare_one_likelier():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(4000, 3))
    y = rng.random(4000) < np.where(X[:, 0], 0.1, 0.005)
    assert not RuleClassifier(**QUICK).fit(X, y).predict(X).any()
    balanced = RuleClassifier(**QUICK, class_weight="balanced").fit(X, y)
    assert (balanced.predict(X) == X[:, 0]).all()
