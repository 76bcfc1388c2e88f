"""What the estimators share: scikit-learn's conventions, around one run."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpu_gp.api.problem import Problem
from gpu_gp.api.running import run
from gpu_gp.models.formula import FormulaModel
from gpu_gp.names import category_key
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.readers.settings import FOR_ARRAYS
from gpu_gp.readers.table import labels_in, unmasked
from gpu_gp.readers.values import CATEGORY_MARKS


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """The parameters and the fitting that all the estimators have."""

    time_limit: float | None = None
    generations: int | None = None
    evaluations: int | None = None
    stagnation: int | None = None
    population: int | None = None
    backend: str = "auto"
    threads: int | None = None
    random_state: Any = None
    options: dict[str, Any] | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _run_options(self) -> dict[str, Any]:
        return dict(self.get_params(deep=False))

    def _fit(self, X: Any, y: Any, given_y: Any, sample_weight: Any, task: str) -> Self:
        if sample_weight is not None:
            sample_weight = weights_for(sample_weight, len(y))
        others = dict(self.options or {})
        reading = {name: others.pop(name) for name in (*FOR_ARRAYS, "sigma") if name in others}
        y = given_y if labels_in(given_y) and y.ndim > 1 else y  # for the names of several targets
        problem = Problem.from_arrays(self._table(X, reset=True), y, sample_weight, task, **reading)
        if isinstance(name := getattr(given_y, "name", None), str):
            assert isinstance(problem, NumericProblem)
            outputs = problem.outputs if problem.classes else (name,)
            problem = replace(problem, target=name, outputs=outputs)
        options = self._run_options()
        state, _ = options.pop("random_state"), options.pop("options")
        is_seed = isinstance(state, int | np.integer)
        options["seed"] = state if is_seed else check_random_state(state).randint(2**31 - 1)
        self.result_ = run(problem, **(options | others))
        if self.result_.stop_reason == "interrupted":  # so that a grid search stops too
            raise KeyboardInterrupt
        return self

    def _table(self, X: Any, reset: bool) -> Any:
        """Validate `X`. A DataFrame stays one, so that each column keeps its name and its type."""
        if labels_in(X):
            X = validate_data(self, X, reset=reset, skip_check_array=True)
            is_named = isinstance(labels_in(X)[0], str)
            return np.asarray(X) if is_named and not hasattr(self, "feature_names_in_") else X
        if isinstance(X, list):
            X = np.array(X, object if np.asarray(X).dtype.kind == "U" else None)
        X = unmasked(X) if np.ma.isMaskedArray(X) else X
        checks = {"dtype": None, "ensure_all_finite": False, "accept_sparse": "csr"}
        X = validate_data(self, X, reset=reset, **checks)
        if not reset and hasattr(self, "feature_names_in_"):
            return X[:, np.isin(self.feature_names_in_, self.model_.inputs)]
        return X

    def _targets(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = unmasked(y) if np.ma.isMaskedArray(y) else y
        y = y if self.__sklearn_tags__().target_tags.multi_output else column_or_1d(y, warn=True)
        return np.asarray(check_array(y, ensure_2d=False, dtype=None, input_name="y"))

    @property
    def model_(self) -> FormulaModel:
        """The fitted `gpu_gp.Model`, which can be exported and saved."""
        check_is_fitted(self)
        assert isinstance(self.result_.model, FormulaModel)
        return self.result_.model

    @property
    def program_(self) -> str:
        """The fitted model as program text."""
        return self.model_.program


@dataclass(kw_only=True, repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Fitting and predicting for the estimators whose target is a class."""

    class_weight: Any = None

    def _run_options(self) -> dict[str, Any]:
        return {name: x for name, x in super()._run_options().items() if name != "class_weight"}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a model that predicts the class `y` from `X`.

        Args:
            X: An array or a DataFrame with a row for each sample. It may hold text and NaN.
            y: The class of each row.
            sample_weight: How much each row counts, before `class_weight` scales it.

        Returns:
            The estimator, fitted.

        Raises:
            ValueError: The data or a parameter cannot be used.
            KeyboardInterrupt: Ctrl-C ended the search. `result_` then holds the best model so far.
        """
        check_classification_targets(labels := self._targets(y))
        self.classes_, places = np.unique(labels, return_inverse=True)
        if self.class_weight is not None:
            sample_weight = self._by_class(weights_for(sample_weight, len(labels)), labels, places)
        # Positions stand in for labels that the table reader would change or take for empty cells.
        texts = [str(label) for label in self.classes_]
        is_plain = all(x and x == x.strip() and x not in CATEGORY_MARKS for x in texts)
        is_plain &= len({category_key(x.removesuffix(".0")) for x in texts}) == len(texts)
        names = texts if is_plain else [str(at) for at in range(len(texts))]
        self._fit(X, np.array(names)[places], y, sample_weight, "classification")
        self._names = names
        self._columns = [names.index(str(label)) for label in self.model_.classes]
        return self

    def _by_class(self, weights: NDArray[np.float64], labels: Any, places: Any) -> Any:
        if self.class_weight == "balanced":
            totals = np.bincount(places, weights)
            by_class = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        else:
            by_class = compute_class_weight(self.class_weight, classes=self.classes_, y=labels)
        # Whole weights would count as repeated rows, and so as more evidence.
        return weights * by_class[places] / (by_class.max() or 1)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return each class's log-odds against the rest.

        Args:
            X: An array or a DataFrame with the columns that `fit` had.

        Returns:
            An array of shape (rows, classes), in the order of `classes_`. For two classes its shape
                is (rows,), and it is about the second.

        Raises:
            ValueError: The estimator is not fitted, or the columns differ from those of `fit`.
        """
        found = np.nan_to_num(self.model_.decision_function(self._table(X, reset=False)))
        # A class may have had no weight.
        scores = np.full((len(found), len(self.classes_)), -np.inf)
        scores[:, self._columns] = np.column_stack([-found, found]) if found.ndim == 1 else found
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's probability for each row.

        Args:
            X: An array or a DataFrame with the columns that `fit` had.

        Returns:
            An array of shape (rows, classes), in the order of `classes_`.

        Raises:
            ValueError: The estimator is not fitted, or the columns differ from those of `fit`.
        """
        found = self.model_.predict_proba(self._table(X, reset=False))
        chances = np.zeros((len(found), len(self.classes_)))  # a class may have had no weight
        chances[:, self._columns] = found
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class of each row, given the argument of `predict_proba`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


def weights_for(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    """Return the checked weight of each row, which is 1 by default."""
    if sample_weight is None:
        return np.ones(rows)
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have one number for each of the {rows:,} rows")
    return np.asarray(weights, np.float64)
