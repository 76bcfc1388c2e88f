"""Estimators for scikit-learn. They need the `sklearn` extra."""

from gpu_gp.sklearn.rules import RuleClassifier
from gpu_gp.sklearn.symbolic import SymbolicClassifier, SymbolicRegressor

__all__ = ["RuleClassifier", "SymbolicClassifier", "SymbolicRegressor"]
