"""`load`."""

from gpu_gp.api.model import BooleanModel, FormulaModel, Model
from gpu_gp.export.stored import read_model
from gpu_gp.readers.files import FileName


def load(path: FileName) -> Model:
    """A saved model, from a run folder or its `model.json`."""
    model: Model = read_model(path, _kind)
    return model


def _kind(is_boolean: bool, has_rules: bool) -> type[Model]:
    if not has_rules:
        return BooleanModel if is_boolean else FormulaModel
    from gpu_gp.api.rule_model import RuleList, RuleVote

    return RuleList if is_boolean else RuleVote
