"""Programs on their way to a user's fitness: as a batch, one at a time, or on other processes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_gp.backends.cpu_states import StateEvaluator
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.errors import InputError, brief, some
from gpu_gp.options import whole
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.programs.callables import Program
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import Trees, stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Vocabulary, spell

PARTS_PER_WORKER, PARTS_FOR_A_POOL = 4, 64


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """Some programs, as a batch fitness and `Evolution.ask` get them.

    `len(batch)` counts them, `batch[i]` is one that can be called, and `batch[mask]` is a smaller
    batch. Calling the batch runs them all at once.
    """

    _trees: Trees
    _problem: FitnessProblem
    _threads: int

    def __len__(self) -> int:
        return len(self._trees.sizes)

    def __getitem__(self, index: Any) -> Any:
        if np.ndim(rows := np.arange(len(self))[index]):
            return replace(self, _trees=self._trees.only(rows))
        return self._program(rows)

    def __iter__(self) -> Iterator[Program]:
        return map(self._program, range(len(self)))

    def _program(self, row: Any) -> Program:
        tokens, problem = tuple(self._trees.row(row).tolist()), self._problem
        return Program(tokens, problem.vocabulary, problem.bindings)

    @property
    def sizes(self) -> Any:
        """Each program's number of nodes."""
        return self._trees.sizes.copy()

    def __call__(self, *inputs: ArrayLike) -> Numbers:
        """Run each program on its own row of each input, and return (programs, cases).

        Args:
            *inputs: For each input, an array of shape (programs, cases), or one that broadcasts to
                that, such as a row that all programs share.

        Raises:
            InputError: The arrays do not suit the inputs, or the problem has Python functions.
        """
        if len(inputs) != len(self._problem.arguments):
            raise InputError(f"a batch takes an array for each of {some(self._problem.inputs)}")
        return self._evaluator.outputs(self._states(inputs))

    def simulate(
        self,
        start: Mapping[str, ArrayLike],
        update: Mapping[str, str],
        steps: int,
        until: str = "false",
    ) -> tuple[Numbers, dict[str, Numbers]]:
        """Run a whole simulation in compiled code, which is several times quicker than a loop.

        Args:
            start: Each state's first values, as for a call. The programs' inputs are among them.
            update: The formula for a state's next value, in the states and the program's `output`.
                All states change at once.
            steps: The most steps to take.
            until: A test on the new states. A case ends once that holds.

        Returns:
            The number of steps that each case took, and its last states by name. All arrays have
                the shape (programs, cases).

        Raises:
            InputError: A state has no start, or a formula cannot be read.
        """
        known = self._problem.vocabulary
        names = tuple(dict.fromkeys([*self._problem.inputs, *start, *update]))
        if missing := [name for name in names if name not in start or name == "output"]:
            raise InputError(
                f"each state needs a start, and a name other than output: {some(missing)}"
            )
        known = Vocabulary((*names, "output"), (Encoding(),) * (len(names) + 1), known.macros)
        texts = [*(update.get(name, spell(name)) for name in names), until]
        rules = stack_trees([Tree.read(text, known).tokens for text in texts], np.uint64)
        states = self._states([start[name] for name in names])
        steps = whole(0).convert("steps", steps)
        evaluator = StateEvaluator(self._packed, len(names), self._threads)
        taken = evaluator.simulate(states, pack_numeric(rules, known), steps)
        return taken, dict(zip(names, states, strict=True))

    def _states(self, arrays: Sequence[ArrayLike]) -> Numbers:
        states = np.empty((len(arrays), len(self), np.broadcast(*arrays, [0]).shape[-1]))
        for at, each in enumerate(arrays):
            states[at] = each
        return states

    @cached_property
    def _packed(self) -> Programs:
        if self._problem.python_functions:
            raise InputError("a batch runs no Python functions; call its programs one at a time")
        return pack_numeric(self._trees, self._problem.vocabulary)

    @cached_property
    def _evaluator(self) -> StateEvaluator:
        return StateEvaluator(self._packed, len(self._problem.arguments), self._threads)


class Scores(NamedTuple):
    """What a fitness said of some programs. NaN has become infinity, and so ranks last."""

    values: Numbers  # (programs, 1 or more)
    are_objectives: bool  # or else errors by case, of which a lone one is the loss

    @property
    def losses(self) -> Numbers:
        with np.errstate(all="ignore"):
            losses = self.values[:, 0] if self.are_objectives else self.values.mean(axis=1)
        return np.where((self.values < np.inf).all(axis=1), losses, np.inf)

    @classmethod
    def of(cls, returned: Any, count: int) -> "Scores":
        """Read a score for each program, or a tuple with an array of them for each objective."""
        rows = returned
        if isinstance(returned, list):  # a lone NaN or infinity stands for a whole row
            widths = {np.size(each) for each in returned}
            if len(widths) > 1:
                rows = [np.full(max(widths), np.inf) if _is_failure(x) else x for x in returned]
        try:
            values = np.array(rows)
            values = (values.T if isinstance(returned, tuple) else values).reshape(count, -1)
            is_valid = values.dtype.kind in "biuf" and values.size and np.ndim(rows) <= 2
            is_valid = is_valid and len(rows[0] if isinstance(returned, tuple) else rows) == count
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InputError(
                "a fitness must give each program a number, a tuple of objectives or a list of "
                f"errors, all of one length, and not {brief(returned)}"
            )
        are_objectives = isinstance(returned, tuple) or tuple in map(type, returned)
        return cls(np.where(np.isnan(values), np.inf, values), are_objectives)


def _is_failure(score: Any) -> bool:
    return isinstance(score, float) and not score < np.inf


def scores_of(batch: Batch, problem: FitnessProblem) -> Scores:
    """Call the fitness. The programs that time does not allow for rank last."""
    if problem.workers is None:
        parts = [_scored(batch, True)]
    else:
        parts = _on_workers(batch, problem.workers)
    found = [each for each in parts if np.isfinite(each.values).any()] or parts
    width = found[0].values.shape[1]
    if any(each.values.shape[1] != width for each in found):
        raise InputError("a fitness must give every program the same number of scores")
    values = np.vstack(
        [np.broadcast_to(x.values[:, :width], (len(x.values), width)) for x in parts]
    )
    return Scores(values, found[0].are_objectives)


@np.errstate(all="ignore")
def _scored(batch: Batch, heeds_time: bool = False) -> Scores:
    fitness = batch._problem.fitness
    assert fitness
    if batch._problem.is_batch:
        return Scores.of(fitness(batch), len(batch))
    found = [
        np.inf if at and heeds_time and is_overdue() else fitness(x) for at, x in enumerate(batch)
    ]
    return Scores.of(found, len(batch))


def _on_workers(batch: Batch, workers: Any) -> list[Scores]:
    """Score parts of a batch on so many processes, or on anything with a `submit` method."""
    count = PARTS_FOR_A_POOL
    if isinstance(workers, int):
        import loky

        count, workers = PARTS_PER_WORKER * workers, loky.get_reusable_executor(workers)
    submit: Callable[..., Any] = workers.submit
    if hasattr(workers, "scheduler_info"):  # Dask would take equal parts for one task
        submit = partial(submit, pure=False)
    batch = Batch(batch._trees, replace(batch._problem, workers=None), 1)
    parts = np.array_split(np.arange(len(batch)), min(count, len(batch)))
    futures = [submit(_scored, batch[each]) for each in parts]
    try:
        return [each.result() for each in futures]
    finally:
        for each in futures:
            each.cancel()
