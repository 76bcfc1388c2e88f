"""The scikit-learn estimators, which find formulas and rules."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from gpu_gp.models.rules import RuleModel
from gpu_gp.sklearn.base import Classifier, Estimator


@dataclass(kw_only=True, repr=False, eq=False)
class _Symbolic(Estimator):
    """The parameters and attributes that the estimators of formulas add."""

    method: str | None = None
    max_nodes: int | None = None
    max_depth: int | None = None
    functions: Any = None
    loss: Any = None
    preset: str | None = None
    increasing: Any = None
    decreasing: Any = None

    @property
    def formula_(self) -> str:
        """The fitted model in infix notation."""
        return self.model_.formula

    @property
    def front_(self) -> list[dict[str, Any]]:
        """The most accurate formula of each size, with its `size`, `loss` and `formula`."""
        check_is_fitted(self)
        return list(self.result_.front or ())


@dataclass(kw_only=True, repr=False, eq=False)
class SymbolicRegressor(RegressorMixin, _Symbolic):  # type: ignore[misc]
    """Symbolic regression: finds a short formula that predicts a number.

    The parameters are options of `gpu_gp.run`, and None leaves one at its default.

    Args:
        time_limit: Stop after this many seconds. With no limit at all, the search stops after a
            minute or when it no longer improves.
        generations: Stop after this generation.
        evaluations: Stop after scoring this many programs.
        stagnation: Stop after this many generations with no better program.
        population: The number of programs in each generation.
        backend: `cuda`, `cpu` or `numpy`; `auto` takes a usable GPU, and else the CPU.
        threads: How many threads to use. Lower it when `n_jobs` runs several fits at once.
        random_state: A seed or a `RandomState`. A fit repeats unless the clock stops it.
        options: A dictionary of any other options of `gpu_gp.run`.
        method: How to search: `formula`, `tree`, `gep` or `linear`.
        max_nodes: The most nodes in a formula.
        max_depth: The greatest depth of a formula.
        functions: The functions that a formula may use: names, or `gpu_gp.Primitive`s.
        loss: The name of a loss, or a function of the outputs and the targets. By default `mse`.
        preset: A published setting such as `koza`, or `auto`.
        increasing: The inputs that the formula never falls with.
        decreasing: The inputs that it never rises with.
        positive: Whether the formula must be above 0.
        template: A form such as `m*exp(f(v)) + c`, whose new functions are searched for.
        group: A column, each of whose values gets constants of its own.
        units: The unit of each input and of the target, by name.
        noise: The kind of noise in the target. By default the data decide.

    Attributes:
        formula_: The formula in infix notation.
        program_: The formula as program text.
        front_: The most accurate formula of each size.
        model_: The `gpu_gp.Model`, which can be exported and saved.
        result_: The `gpu_gp.Result` of the search.
    """

    positive: bool | None = None
    template: str | None = None
    group: str | None = None
    units: Any = None
    noise: str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.method in (None, "formula")
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a formula that predicts `y` from `X`.

        Args:
            X: An array or a DataFrame with a row for each sample. It may hold text and NaN.
            y: The number to predict for each row, or a column for each of several targets.
            sample_weight: How much each row counts.

        Returns:
            The estimator, fitted.

        Raises:
            ValueError: The data or a parameter cannot be used.
            KeyboardInterrupt: Ctrl-C ended the search. `result_` then holds the best formula so
                far.
        """
        return self._fit(X, self._targets(y), y, sample_weight, "regression")

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Compute the formula for each row.

        Args:
            X: An array or a DataFrame with the columns that `fit` had.

        Returns:
            An array with a number for each row, or a column for each target.

        Raises:
            ValueError: The estimator is not fitted, or the columns differ from those of `fit`.
        """
        return self.model_.predict(self._table(X, reset=False)).astype(np.float64, copy=False)


@dataclass(kw_only=True, repr=False, eq=False)
class SymbolicClassifier(_Symbolic, Classifier):
    """Symbolic classification: finds a short formula for the log-odds of each class.

    The parameters are options of `gpu_gp.run`, and None leaves one at its default.

    Args:
        time_limit: Stop after this many seconds. With no limit at all, the search stops after a
            minute or when it no longer improves.
        generations: Stop after this generation.
        evaluations: Stop after scoring this many programs.
        stagnation: Stop after this many generations with no better program.
        population: The number of programs in each generation.
        backend: `cuda`, `cpu` or `numpy`; `auto` takes a usable GPU, and else the CPU.
        threads: How many threads to use. Lower it when `n_jobs` runs several fits at once.
        random_state: A seed or a `RandomState`. A fit repeats unless the clock stops it.
        options: A dictionary of any other options of `gpu_gp.run`.
        method: How to search: `formula`, `tree`, `gep` or `linear`.
        max_nodes: The most nodes in a formula.
        max_depth: The greatest depth of a formula.
        functions: The functions that a formula may use: names, or `gpu_gp.Primitive`s.
        loss: A function of a class's probabilities and its targets. By default `log_loss`.
        preset: A published setting such as `koza`, or `auto`.
        increasing: The inputs that the formula never falls with.
        decreasing: The inputs that it never rises with.
        class_weight: `balanced`, or a weight for each class, as elsewhere in scikit-learn.

    Attributes:
        classes_: The labels, in the order of `predict_proba`.
        formula_: The formulas in infix notation. Two classes share one.
        program_: The formulas as program text.
        front_: The most accurate formula of each size.
        model_: The `gpu_gp.Model`, which can be exported and saved.
        result_: The `gpu_gp.Result` of the search.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class RuleClassifier(Classifier):
    """Rule learning: finds a few readable rules that vote on the class.

    The parameters are options of `gpu_gp.run`, and None leaves one at its default.

    Args:
        time_limit: Stop after this many seconds. With no limit at all, the search stops after three
            minutes or when it no longer improves.
        generations: Stop after this generation.
        evaluations: Stop after scoring this many rules.
        stagnation: Stop after this many generations with no better rule set.
        population: The number of rules bred in each generation.
        backend: `cuda`, `cpu` or `numpy`; `auto` takes a usable GPU, and else the CPU.
        threads: How many threads to use. Lower it when `n_jobs` runs several fits at once.
        random_state: A seed or a `RandomState`. A fit repeats unless the clock stops it.
        options: A dictionary of any other options of `gpu_gp.run`.
        max_conditions: The most conditions in a rule.
        attribute_weights: How likely each input is to matter, by name or by position.
        pruning: Scales what a rule must explain to be kept. More gives fewer rules.
        class_weight: `balanced`, or a weight for each class, as elsewhere in scikit-learn.

    Attributes:
        classes_: The labels, in the order of `predict_proba`.
        rules_: The table of rules.
        feature_importances_: Each column's share in the predictions.
        program_: The rules as program text.
        model_: The `gpu_gp.Model`, which can be exported and saved.
        result_: The `gpu_gp.Result` of the search.
    """

    max_conditions: int | None = None
    attribute_weights: Any = None
    pruning: float | None = None

    def _run_options(self) -> dict[str, Any]:
        options = super()._run_options() | {"method": "rules"}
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
        """Each rule's `if`, `target`, `class`, `weight`, `rows`, `coverage` and `accuracy`."""
        labels = dict(zip(self.model_.values, self.classes_[self._columns].tolist(), strict=True))
        return [rule | {"class": labels[rule["class"]]} for rule in self._rule_model.rules]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share in the predictions, which is 0 if no rule uses it."""
        return self._by_feature(np.array(self._rule_model.rulebook.importance))

    def attribute_tracking(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """Return each column's share in explaining each row's class.

        Args:
            X: An array or a DataFrame with the columns that `fit` had.
            y: The classes to explain. By default the predicted ones.

        Returns:
            An array of shape (rows, columns). A row sums to 1, unless no rule explains it.

        Raises:
            ValueError: The estimator is not fitted, or the columns differ from those of `fit`.
        """
        check_is_fitted(self)
        names = dict(zip(self.classes_.tolist(), self._names, strict=True))
        labels = self.predict(X) if y is None else self._targets(y)
        known = np.array([names.get(label) for label in labels.tolist()], object)
        return self._by_feature(self._rule_model.tracking(self._table(X, reset=False), known))

    def _by_feature(self, by_input: NDArray[np.float64]) -> NDArray[np.float64]:
        """Spread values for the model's inputs over all columns, with 0 for those left out."""
        if not hasattr(self, "feature_names_in_"):
            return by_input
        places = {name: at for at, name in enumerate(self.feature_names_in_)}
        spread = np.zeros((*by_input.shape[:-1], self.n_features_in_))
        spread[..., [places[name] for name in self.model_.inputs]] = by_input
        return spread
