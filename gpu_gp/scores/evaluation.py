"""How good a model is on a problem: the figures that `eval` prints and a result starts with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.errors import InputError
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.forms import Form
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.records import finite
from gpu_gp.scores.bits import Simplification

RECORD_KEYS = {
    "bits": (
        *("problem", "backend", "program", "size", "depth", "gates", "loss", "solved", "errors"),
        *("cases", "proved", "counterexample", "simplified", "simplified_size", "outputs"),
        *("sample", "area", "max_error", "worst_error", "front"),
    ),
    "numbers": (
        *("problem", "backend", "task", "program", "formula", "size", "depth", "loss", "loss_name"),
        *("solved", "r2", "chi_square", "degrees_of_freedom", "fitness", "accuracy", "classes"),
        *("cases", "dropped_rows", "columns", "noise", "parameters", "front"),
        *("majority", "recall"),
    ),
}


class Solution(NamedTuple):
    """A model that is yet to be scored, with what only its method knows of it."""

    model: Model
    loss: Any = None  # on numbers: a `Loss`, or the user's function
    finalists: Sequence[list[Finalist]] = ()  # by output, for the front
    fitness: float | None = None
    simplification: Simplification | None = None  # on bits, if the model is not yet simplified
    form: Form | None = None  # the model's formula, if its parameters have names
    areas: Sequence[float] | None = None  # of the circuits of the model's front
    is_out_of_bounds: bool = False  # it is deeper than the user allowed
    last: Generation[Any] | None = None  # under a user's fitness, which is not called again


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """A model's figures on a problem. Those that do not apply to its task are None.

    Attributes:
        problem: The problem's name.
        backend: Where the programs were run.
        model: The model, which predicts, exports and can be saved.
        loss: On bits the number of wrong cases, and on numbers the value of the loss.
        solved: Whether it is right on every case scored, or fits them exactly.
        cases: The number of cases or rows scored.
        test: The same figures on the test rows, if there were any.
        errors: The number of wrong cases.
        proved: Whether it is right on every case that matters, scored or not.
        counterexample: The `inputs`, `output`, `expected` and `got` of one wrong case.
        outputs: The figures of each output, if a Boolean problem has several.
        loss_name: The name of the loss.
        r2: The R-square of a regression; of several targets, the mean.
        chi_square: The sum of the squared errors, each over its error bar, if `sigma` gave those.
        degrees_of_freedom: The rows, less the formula's numbers that are not round.
        noise: The kind of noise that the choice of formula assumed.
        accuracy: The share of a classification's rows that are right.
        fitness: Ferreira's fitness, if GEP had a `fitness_range`.
        dropped_rows: The number of rows that had no target.
        columns: How each column was used, or why it was left out.
        front: The most accurate formula of each size, with its `size`, `loss` and `formula`; or
            the smallest circuit of each depth, with its `gates` and `depth`.
        sample: Whether a Boolean problem's scored cases are only some of its cases.
        majority: The accuracy of always giving the commonest class.
        recall: For each of `classes`, the share of its rows that are right.
        area: The sum of a circuit's gates' areas, if `areas` gave those.
        max_error: How far an approximate circuit was allowed to be off. Then `errors`, `solved` and
            `proved` are about that bound.
        worst_error: How far it is off at most.
    """

    problem: str
    backend: str
    model: Model
    loss: float
    solved: bool
    cases: int
    test: dict[str, Any] | None = None
    errors: int | None = None
    proved: bool | None = None
    counterexample: dict[str, Any] | None = None
    outputs: list[dict[str, Any]] | None = None
    loss_name: str | None = None
    r2: float | None = None
    chi_square: float | None = None
    degrees_of_freedom: int | None = None
    noise: str | None = None
    accuracy: float | None = None
    fitness: float | None = None
    dropped_rows: int | None = None
    columns: dict[str, str] | None = None
    front: list[dict[str, Any]] | None = None
    sample: bool | None = None
    majority: float | None = None
    recall: list[float | None] | None = None
    area: float | None = None
    max_error: int | None = None
    worst_error: int | None = None
    _simplification: Simplification | Forest | None = None  # or what it came to
    _training: NumericProblem | None = None

    @property
    def task(self) -> str:
        """`boolean`, `regression` or `classification`."""
        return self.model.task

    @property
    def program(self) -> str:
        """The model as text, which `eval` and `start_from` read."""
        return self.model.program

    @property
    def tree(self) -> Tree:
        """The tree of the first output. A circuit's is unfolded, up to a million nodes."""
        return self.model.forest.tree(0)

    @property
    def size(self) -> int:
        """The number of nodes, a circuit's gates, or a listing's instructions and registers."""
        return self.model.size

    @property
    def depth(self) -> int:
        """The depth of the deepest tree. A lone leaf has depth 0."""
        return self.model.forest.depth

    @property
    def formula(self) -> str | None:
        """A regression or a classification as people write formulas."""
        return self.model.formula if isinstance(self.model, FormulaModel) else None

    @property
    def classes(self) -> list[Any] | None:
        """A classification's labels, in the order of `predict_proba`."""
        return self.model.values or None if isinstance(self.model, FormulaModel) else None

    @property
    def parameters(self) -> dict[str, dict[str, Any]] | None:
        """The `value`, standard `error` and 95% `interval` of each fitted number, by name."""
        return self.model.parameters if isinstance(self.model, FormulaModel) else None

    @property
    def models(self) -> list[Model]:
        """A model for each entry of `front`, if there is one formula to choose."""
        if isinstance(self.model, BooleanModel):
            return [replace(self.model, forest=each) for each in self.model.front]
        front = self.model.front if isinstance(self.model, FormulaModel) else ()
        return [self.model.pick(len(tree)) for tree in front]

    def sympy(self) -> Any:
        """Return the model as a SymPy expression, or a dictionary of them by output."""
        return self.model.sympy()

    def plot(self) -> Any:
        """Return a Matplotlib figure of a regression's fit to its training rows, and the residuals.

        Raises:
            InputError: It is no regression, or came from a folder or a worker without its rows.
        """
        if not (self._training and isinstance(self.model, FormulaModel)):
            raise InputError("this result holds no rows of numbers; pass a table to model.plot")
        return self.model.plot(self._training)

    @property
    def gates(self) -> int | None:
        """The number of distinct gates of a Boolean model."""
        return self.model.forest.gate_count if self.task == "boolean" else None

    @cached_property
    def simplest(self) -> Forest:
        """The smallest trees found that give the same answers. They are sought on first use."""
        known = self._simplification or self.model.forest
        return known if isinstance(known, Forest) else known.of(self.model.forest)

    @property
    def simplified(self) -> str | None:
        """The text of a Boolean model's simplest form."""
        return str(self.simplest) if self.task == "boolean" else None

    @property
    def simplified_size(self) -> int | None:
        """The number of nodes in that form."""
        return self.simplest.size if self.task == "boolean" else None

    def as_dict(self) -> dict[str, Any]:
        """Return the record that `--json` prints."""
        keys = RECORD_KEYS["bits" if self.task == "boolean" else "numbers"]
        record = {key: getattr(self, key) for key in keys}
        applicable = {k: x for k, x in record.items() if x is not None or k == "counterexample"}
        return dict(finite(applicable))

    def __getstate__(self) -> dict[str, Any]:
        """Simplify before pickling, so that the problem's cases need not go along."""
        return vars(self) | {"_simplification": self.simplest, "_training": None}
