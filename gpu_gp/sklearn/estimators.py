"""The estimator that finds rules.

Estimators that find formulas.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from gpu_gp.models.rules import RuleModel
from gpu_gp.sklearn.base import Classifier, Estimator, weights_for


@dataclass(kw_only=True, repr=False, eq=False)
class _Symbolic(Estimator):
    """Parameters are options of `gpu_gp.run`, where None is the default; `options` has others.

    Fitting sets `program_`, `formula_`, `front_`, `model_` and `result_`.
    """

    method: str | None = None
    max_nodes: int | None = None
    max_depth: int | None = None
    functions: Any = None
    loss: Any = None
    preset: str | None = None

    @property
    def formula_(self) -> str:
        return self.model_.formula

    @property
    def front_(self) -> list[dict[str, Any]]:
        check_is_fitted(self)
        return list(self.result_.front or ())


class SymbolicRegressor(RegressorMixin, _Symbolic):  # type: ignore[misc]
    __doc__ = f"Finds a formula for a number.\n\n    {_Symbolic.__doc__}"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, self._targets(y), y, sample_weight, "regression")

    def predict(self, X: Any) -> NDArray[np.float64]:
        return self.model_.predict(self._table(X, reset=False)).astype(np.float64, copy=False)


class SymbolicClassifier(_Symbolic, Classifier):
    __doc__ = f"Finds a formula for the log-odds of each class.\n\n    {_Symbolic.__doc__}"


@dataclass(kw_only=True, repr=False, eq=False)
class RuleClassifier(Classifier):
    """Finds a few readable rules that vote on the class.

    Parameters are options of `gpu_gp.run`, where None is the default; `options` has others.
    `class_weight` is scikit-learn's. Fitting sets `rules_`, `feature_importances_`, `program_`,
    `model_` and `result_`.
    """

    max_conditions: int | None = None
    attribute_weights: Any = None
    pruning: float | None = None
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.class_weight is not None:
            check_classification_targets(labels := self._targets(y))
            given = weights_for(sample_weight, len(labels))
            classes, places = np.unique(labels, return_inverse=True)
            if self.class_weight == "balanced":
                totals = np.bincount(places, given)
                by_class = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
            else:
                by_class = compute_class_weight(self.class_weight, classes=classes, y=labels)
            # Whole weights would count as repeated rows, and so as more evidence.
            sample_weight = given * by_class[places] / (by_class.max() or 1)
        return super().fit(X, y, sample_weight)

    def _run_options(self) -> dict[str, Any]:
        options = super()._run_options() | {"method": "rules"}
        del options["class_weight"]
        weights, names = self.attribute_weights, getattr(self, "feature_names_in_", None)
        if names is not None and not hasattr(weights, "items") and np.shape(weights) == names.shape:
            options["attribute_weights"] = dict(zip(names, weights, strict=True))
        return options

    @property
    def _rule_model(self) -> RuleModel:
        assert isinstance(self.model_, RuleModel)
        return self.model_

    @property
    def rules_(self) -> list[dict[str, Any]]:
        labels = dict(zip(self.model_.values, self.classes_[self._columns].tolist(), strict=True))
        return [rule | {"class": labels[rule["class"]]} for rule in self._rule_model.rules]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        return self._by_feature(np.array(self._rule_model.rulebook.importance))

    def attribute_tracking(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """(rows, features): each one's share in explaining the row's class, or its prediction."""
        check_is_fitted(self)
        names = dict(zip(self.classes_.tolist(), self._names, strict=True))
        labels = self.predict(X) if y is None else self._targets(y)
        known = np.array([names.get(label) for label in labels.tolist()], object)
        return self._by_feature(self._rule_model.tracking(self._table(X, reset=False), known))

    def _by_feature(self, by_input: NDArray[np.float64]) -> NDArray[np.float64]:
        """With 0 for the columns that were left out."""
        if not hasattr(self, "feature_names_in_"):
            return by_input
        places = {name: at for at, name in enumerate(self.feature_names_in_)}
        spread = np.zeros((*by_input.shape[:-1], self.n_features_in_))
        spread[..., [places[name] for name in self.model_.inputs]] = by_input
        return spread
