"""The evaluator, for people who bring their own search.

The evaluator's work on numbers: float32 for speed, and float64 where that would mislead.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.errors import InputError, brief
from gpu_gp.fitting.objective import Objective
from gpu_gp.names import match_names
from gpu_gp.operators.options import TreeOptions
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.foreign import DeapNodes, from_arrays, from_calls
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.own_primitive import macros_among
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs, checked
from gpu_gp.programs.tokens import Row, Trees, replace_rows
from gpu_gp.programs.tree import Tree
from gpu_gp.readers.files import FileName
from gpu_gp.readers.sources import as_problem

CLOSE_FIT = 3e-3  # an error under this share of the target's size has few digits in float32


class NumericScorer:
    def __init__(self, problem: NumericProblem, backend: Backend, settings: TreeOptions) -> None:
        self._problem, self._backend, self._precision = problem, backend, settings.precision
        loss, outputs = settings.loss, range(len(problem.outputs))
        self._objectives = [Objective.of(loss, problem, output) for output in outputs]
        self._made: dict[str, Rows] = {}
        close = CLOSE_FIT * float(np.abs(problem.answers).max())
        self._close_fit = 0.0 if callable(loss) else loss.of_error(close)

    def losses(self, programs: Programs) -> Numbers:
        precision = self._precision or self._problem.precision
        losses = self._losses(programs, precision)
        if precision == "float32" and not self._precision:
            doubtful = np.flatnonzero((losses == np.inf) | (losses < self._close_fit))
            if len(doubtful):
                losses[doubtful] = self._losses(programs.only(doubtful), "float64")
        return losses

    def outputs(self, programs: Programs) -> NDArray[Any]:
        return self._backend.values(programs, self._rows(self._precision or "float64"))

    def _losses(self, programs: Programs, precision: str) -> Numbers:
        rows = self._rows(precision)
        if not self._objectives[0].own:
            return self._backend.losses(programs, rows)
        losses = np.zeros(len(programs.lengths))
        for output, objective in enumerate(self._objectives):
            its_own = programs._replace(lengths=programs.lengths * (programs.targets == output))
            losses += objective.losses(its_own, rows, self._backend)
        return losses

    def _rows(self, precision: str) -> Rows:
        if precision not in self._made:
            loss, outputs = self._objectives[0].built_in, range(len(self._objectives))
            self._made[precision] = self._problem.rows(loss, precision, outputs)
        return self._made[precision]


class Evaluator:
    """Scores whole populations on one problem.

    On numbers, `loss` and `precision` are as for a run, and `functions` are your own primitives.
    """

    def __init__(
        self,
        problem: FileName | BaseProblem,
        backend: str = "auto",
        *,
        threads: int | None = None,
        device: int | None = None,
        loss: Any = None,
        precision: str | None = None,
        functions: Iterable[Any] | None = None,
    ) -> None:
        self.problem = as_problem(problem)
        self._backend, self._threads = acquire(Hardware(backend, threads, device), self.cases)
        given = {"functions": functions or "not", "loss": loss, "precision": precision}
        settings, self._numbers = TreeOptions.checked(given).suited_to(self.problem), None
        if isinstance(self.problem, NumericProblem):
            self.problem = replace(self.problem, macros=macros_among(settings.functions))
            self._numbers = NumericScorer(self.problem, self._backend, settings)
        self._deap_nodes = DeapNodes(self.problem.vocabulary)

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def cases(self) -> int:
        return self.problem.size

    @property
    def tokens(self) -> dict[str, int]:
        """The number that stands for each function and input in `pack_postfix`."""
        return dict(self.problem.vocabulary.tokens)

    def pack(self, programs: Iterable[Any], output: str | None = None) -> Programs:
        """From program texts, gpu-gp trees or DEAP trees. Name `output` if there are several."""
        given: list[Any] = [programs] if isinstance(programs, str | Tree) else list(programs)
        if given and all(map(_is_deap_tree, given)):
            return self._pack(self._deap_nodes.trees(given), output)
        trees = from_calls(
            [x if isinstance(x, str) else "" for x in given], self.problem.vocabulary
        )
        others = {
            row: self._postfix(given[row]) for row in (trees.sizes == 0).nonzero()[0].tolist()
        }
        return self._pack(replace_rows(trees, others), output)

    def pack_postfix(
        self, tokens: ArrayLike, sizes: ArrayLike, output: str | None = None
    ) -> Programs:
        """From a padded array whose row i starts with a tree of `sizes[i]` tokens, in postfix."""
        return self._pack(from_arrays(tokens, sizes, self.problem.vocabulary), output)

    def losses(self, programs: Programs | Iterable[Any]) -> NDArray[Any]:
        """(programs,): the cases that each gets wrong, or its loss; infinite if it is invalid."""
        if self._numbers:
            return self._numbers.losses(self._packed(programs))
        return self._backend.errors(self._packed(programs), self._bits)

    def outputs(self, programs: Programs | Iterable[Any]) -> NDArray[Any]:
        """(programs, cases): each one's answer to each case."""
        if self._numbers:
            return self._numbers.outputs(self._packed(programs))
        return to_bits(self._backend.outputs(self._packed(programs), self._bits), self.cases)

    @property
    def _bits(self) -> Cases:
        assert isinstance(self.problem, BooleanProblem)
        return self.problem.cases

    def _pack(self, trees: Trees, output: str | None) -> Programs:
        vocabulary, outputs, threads = self.problem.vocabulary, self.problem.outputs, self._threads
        programs = (
            pack_numeric(trees, vocabulary, threads) if self._numbers else pack(trees, threads)
        )
        if output is not None:
            programs.targets[:] = match_names([output], outputs, "output")
        elif len(outputs) > 1:
            raise InputError(f"say which output to score, as in pack(..., output={outputs[0]!r})")
        return programs

    def _packed(self, programs: Programs | Iterable[Any]) -> Programs:
        if isinstance(programs, Programs):
            leaves = 2 + len(self.problem.vocabulary.features)
            return checked(programs, leaves, len(self.problem.outputs), bool(self._numbers))
        return self.pack(programs)

    def _postfix(self, program: Any) -> Row:
        vocabulary = self.problem.vocabulary
        if isinstance(program, Tree):
            if program.vocabulary == vocabulary:
                return program.tokens
            program.check_names_in(vocabulary)
        if isinstance(program, str | Tree):
            return Tree.read(str(program), vocabulary).tokens
        if _is_deap_tree(program):
            return self._deap_nodes.trees([program]).row(0)
        raise InputError(f"a program is text, a gpu_gp.Tree or a DEAP tree, not {brief(program)}")


def _is_deap_tree(program: Any) -> bool:
    return isinstance(program, list) and bool(program) and hasattr(program[0], "arity")
