"""Finished rule sets, which predict and export as the circuit or the formula that they are."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import numpy as np

from gpu_gp.errors import InputError
from gpu_gp.models.explanation import Columns, tracking
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.problems.features import Numbers, probabilities
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.rules import COMPARISONS, Condition, Rule, Rulebook, inputs_of
from gpu_gp.programs.vocabulary import Vocabulary, quote, spell
from gpu_gp.readers.like import labels_like, places_among
from gpu_gp.readers.table import Table, table_of
from gpu_gp.readers.truth_table import input_bits, target_bits
from gpu_gp.records import Record


class RuleModel(Model):
    """A model made of rules, which can also say which inputs it relies on."""

    rulebook: Rulebook

    @property
    def rules(self) -> list[dict[str, Any]]:
        """Each rule's `if`, `target`, `class`, `weight`, `rows`, `coverage` and `accuracy`."""
        table, vocabulary = [], self.forest.vocabulary
        default = "always" if vocabulary.is_numeric else "otherwise"
        for output, rules in enumerate(self.rulebook.rules):
            total = self.rulebook.rows[output] or 1
            for conditions, weight, matched in rules:
                says, described = self._conclusion(output, weight)
                table.append(
                    {"if": conditions_text(conditions, vocabulary) or default}
                    | described
                    | {"rows": round(sum(matched)), "coverage": sum(matched) / total}
                    | {"accuracy": matched[says] / sum(matched) if sum(matched) else None}
                )
        return table

    @property
    def importance(self) -> dict[str, float]:
        """Each used input's share in the predictions, the largest first. The shares sum to 1."""
        shares = self.rulebook.importance
        ranked = sorted(inputs_of(self.rulebook.rules), key=lambda at: -shares[at])
        return {self.inputs[at]: shares[at] for at in ranked}

    @property
    def subgroups(self) -> list[dict[str, Any]]:
        """Groups of training rows, each with the `inputs` that explain it and its `share`."""
        return [
            {"inputs": [self.inputs[at] for at in inputs], "share": share}
            for inputs, share in self.rulebook.subgroups
        ]

    def explanation(self) -> dict[str, Any]:
        table = {"rules": len(rules := self.rules), "rule_table": rules}
        return table | {"importance": self.importance, "subgroups": self.subgroups}

    def _record(self) -> Record:
        importance = dict(zip(self.inputs, self.rulebook.importance, strict=True))
        return super()._record() | {"importance": importance, "subgroups": self.subgroups}

    def _output_record(self, at: int) -> Record:
        rules = [_rule_record(rule, self.forest.vocabulary) for rule in self.rulebook.rules[at]]
        return {"rows": self.rulebook.rows[at], "rules": rules}

    def tracking(self, X: Any, y: Any = None, **layout: Any) -> Numbers:
        """Return each input's share in explaining each row's class.

        Args:
            X: The inputs, as for `predict`.
            y: The classes to explain. By default the target's column if `X` has it, and else the
                predictions.
            **layout: How to read a file, as for `predict`.

        Returns:
            An array of shape (rows, inputs). A row sums to 1, unless no rule explains it.

        Raises:
            InputError: `X` cannot be used, or `y` does not have its number of rows.
        """
        table, places = self._table(X, layout)
        columns = self._columns(table, places)
        truth = self._predicted(columns, len(table))
        labels, targets = self._targets(table, y)
        if targets:
            given = self._truth(labels, targets)
            truth = np.where(np.isnan(given), truth, given)
        shares = np.zeros((len(table), len(self.inputs)))
        shares[:, inputs_of(self.rulebook.rules)] = tracking(self.rulebook.rules, columns, truth)
        return shares

    def _targets(self, table: Table, y: Any) -> tuple[Table, list[int]]:
        """Return the table that holds the true classes, and their columns if it has any."""
        if y is None:
            with suppress(InputError):
                return table, table.columns(self.outputs)
            return table, []
        labels = table_of(y, "y")
        if (len(labels), len(labels.names)) != (len(table), len(self.outputs)):
            raise InputError(f"y must have {len(table):,} rows, and a column for each target")
        return labels, list(range(len(self.outputs)))

    @abstractmethod
    def _conclusion(self, output: int, weight: float) -> tuple[int, Record]:
        """Return the value of the output that a rule speaks for, and how a table shows that."""

    @abstractmethod
    def _columns(self, table: Table, places: list[int]) -> Columns:
        """Return each input's cells, as the conditions of rules test them."""

    @abstractmethod
    def _predicted(self, columns: Columns, rows: int) -> Numbers:
        """Return the predictions as 0 and 1, in the shape (outputs, rows)."""

    @abstractmethod
    def _truth(self, table: Table, targets: list[int]) -> Numbers:
        """Return a table's targets in the form of `_predicted`, with NaN for an empty cell."""


class RuleList(RuleModel, BooleanModel):
    """A decision list for a Boolean problem: the first rule that matches a row decides it."""

    def predict_proba(self, X: Any, **layout: Any) -> Numbers:
        table, places = self._table(X, layout)
        scores = self._scores(self._columns(table, places), len(table))
        chances = np.stack([probabilities(each[None]).T for each in scores], axis=1)
        return chances[:, 0] if len(scores) == 1 else chances

    def _conclusion(self, output: int, weight: float) -> tuple[int, Record]:
        label = self.values[output][says := int(weight > 0)]
        return says, {"target": self.outputs[output], "class": label, "weight": abs(weight)}

    def _scores(self, columns: Columns, rows: int) -> Numbers:
        scores = np.empty((len(self.outputs), rows))
        for output, rules in zip(scores, self.rulebook.rules, strict=True):
            for rule in reversed(rules):
                output[rule.matches(columns, rows)] = rule.weight
        return scores

    def _columns(self, table: Table, places: list[int]) -> Columns:
        return list(np.ascontiguousarray(input_bits(table, places).T).view(np.uint8))

    def _predicted(self, columns: Columns, rows: int) -> Numbers:
        return np.asarray(self._scores(columns, rows) > 0, np.float64)

    def _truth(self, table: Table, targets: list[int]) -> Numbers:
        bits, care = target_bits(table, targets)
        return np.where(care, bits, np.nan).T


class RuleVote(RuleModel, FormulaModel):
    """A rule ensemble for classes: each rule that matches a row adds its weight to its class."""

    def _columns(self, table: Table, places: list[int]) -> Columns:
        """Fill in the empty cells of inputs that had none to learn from, as a formula does."""
        columns = [cells.values for cells in self._features(table, places).inputs]
        for at, (categories, fill, has_gaps, _) in enumerate(self.forest.vocabulary.encodings):
            if not has_gaps:
                columns[at] = np.nan_to_num(columns[at], nan=-1 if categories else fill)
        return columns

    def _predicted(self, columns: Columns, rows: int) -> Numbers:
        by_output = self.rulebook.rules
        scores = [sum(x.weight * x.matches(columns, rows) for x in rules) for rules in by_output]
        return self._by_output(probabilities(np.array(scores)).argmax(axis=0))

    def _truth(self, table: Table, targets: list[int]) -> Numbers:
        _, places, labels, _ = labels_like(table, targets[0], self.classes, self.notation)
        known = np.append(places_among(labels, self.classes, self.notation), -1)
        classes = known[np.nan_to_num(places, nan=-1).astype(np.intp)]
        return np.where(classes < 0, np.nan, self._by_output(classes))

    def _conclusion(self, output: int, weight: float) -> tuple[int, Record]:
        if len(self.classes) > 2:  # then a rule speaks only for its own class
            return 1, {"target": self.target, "class": self.values[output], "weight": weight}
        says = int(weight > 0)
        return says, {"target": self.target, "class": self.values[says], "weight": abs(weight)}

    def _by_output(self, classes: Any) -> Numbers:
        spoken_for = np.arange(len(self.classes) == 2, len(self.classes))
        return np.asarray(classes == spoken_for[:, None], np.float64)


def conditions_text(conditions: Sequence[Condition], vocabulary: Vocabulary) -> str:
    """Write a rule's conditions for people. Two bounds on one input become an interval."""
    phrases = []
    for at, group in groupby(sorted(conditions), lambda each: each.input):
        name, tests = spell(vocabulary.inputs[at]), list(group)
        lower, upper = ([each for each in tests if each.test == sign] for sign in (">", "<="))
        if lower and upper:
            low, high = number_text(lower[0].value), number_text(upper[0].value)
            phrases.append(f"{low} < {name} <= {high}")
            tests = [each for each in tests if each not in (lower[0], upper[0])]
        phrases += [f"{name} {each.test}{_operand_text(each, vocabulary)}" for each in tests]
    return " and ".join(phrases)


def _operand_text(condition: Condition, vocabulary: Vocabulary) -> str:
    if condition.test not in COMPARISONS:
        return ""
    operand = condition.operand(vocabulary)
    return f" {quote(operand) if isinstance(operand, str) else number_text(operand)}"


def _rule_record(rule: Rule, vocabulary: Vocabulary) -> Record:
    conditions, (false, true) = [], rule.matched
    for each in rule.conditions:
        value = {"value": each.operand(vocabulary)} if each.test in COMPARISONS else {}
        conditions.append({"input": vocabulary.inputs[each.input], "test": each.test, **value})
    return {"if": conditions, "weight": rule.weight, "false_rows": false, "true_rows": true}
