"""Estimators that find formulas."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpu_gp.sklearn.base import Classifier, Estimator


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
