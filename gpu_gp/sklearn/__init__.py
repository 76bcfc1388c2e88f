"""Estimators for scikit-learn. They need the `sklearn` extra."""

from gpu_gp.sklearn.estimators import RuleClassifier, SymbolicClassifier, SymbolicRegressor

__all__ = ["RuleClassifier", "SymbolicClassifier", "SymbolicRegressor"]
