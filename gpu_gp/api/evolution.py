"""A search whose loop is the user's own."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from gpu_gp.api.problem import fitness_problem
from gpu_gp.engine.loop import Generation
from gpu_gp.errors import InputError
from gpu_gp.methods.tree.batch import Batch, Scores
from gpu_gp.methods.tree.breeding import Children
from gpu_gp.methods.tree.fitness import FitnessSearch
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.operators.population import Population
from gpu_gp.options import refuse_strays
from gpu_gp.programs.callables import Program
from gpu_gp.runs.plan import make_plan


class Evolution:
    """Tree GP by ask and tell: you ask for programs, score them as you like, and tell the scores.

    Args:
        inputs: The programs' inputs, as for `Problem.from_fitness`.
        functions: What programs may call, as there.
        constants: The range or the list of their numbers, as there.
        gives: The type of their result, as there.
        **options: `preset`, `seed`, `threads`, and the options of tree GP, such as `population`.

    Attributes:
        generation: The number of generations that have been told.
        seed: The seed, which repeats the search if the scores are the same.

    Example:
        >>> evolution = gpu_gp.Evolution(["x"], seed=1)
        >>> for _ in range(10):
        ...     evolution.tell([abs(program(3.0) - 10) for program in evolution.ask()])
    """

    def __init__(
        self,
        inputs: Iterable[str] | Mapping[str, Hashable] = (),
        functions: Iterable[Any] | str | None = None,
        *,
        constants: Any = None,
        gives: Hashable = float,
        **options: Any,
    ) -> None:
        refuse_strays(options, ["preset", "seed", "threads", *TreeSettings.names()])
        plan = make_plan(fitness_problem(None, inputs, functions, constants, gives), options)
        search = plan.method.search(plan.problem, *plan.place(), plan.first_seed)
        assert isinstance(search, FitnessSearch)
        self.generation, self.seed, self._search = 0, plan.first_seed, search
        self._latest: Generation[Population] | None = None
        self._asked: tuple[Children, Batch] | None = None

    def ask(self) -> Batch:
        """Return the programs of the next generation that need a score: those that are new."""
        self._asked = self._asked or self._search.propose(self._latest, self.generation)
        return self._asked[1]

    def tell(self, scores: Any) -> None:
        """Complete the generation.

        Args:
            scores: A list with what a fitness would return for each program that was asked for, or
                what a batch fitness would return.

        Raises:
            InputError: Nothing was asked for, or the scores do not suit the programs.
        """
        if not self._asked:
            raise InputError("ask for programs before you tell their scores")
        children, batch = self._asked
        told = Scores.of(scores, len(batch)) if len(batch) else None
        self._latest = self._search.accept(self._latest, self.generation, children, told)
        self._asked, self.generation = None, self.generation + 1

    @property
    def _told(self) -> Generation[Population]:
        if not self._latest:
            raise InputError("no scores have been told yet")
        return self._latest

    @property
    def population(self) -> Population:
        """The latest generation."""
        return self._told.search_state

    @property
    def best(self) -> Program:
        """The program with the least loss so far."""
        return self._search.problem.program(self._told.best.trees[0])

    @property
    def loss(self) -> float:
        """That program's loss."""
        return self._told.loss
