"""The evaluator, for people who bring their own search."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import Hardware
from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names
from gpu_gp.problems.cases import to_bits
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.foreign import DeapNames, from_arrays
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs, checked
from gpu_gp.programs.tokens import Row, Trees, stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.readers.files import FileName
from gpu_gp.readers.sources import as_problem


class Evaluator:
    """Scores whole populations on one problem. Every backend gives the same counts."""

    def __init__(
        self,
        problem: FileName | Problem,
        backend: str = "auto",
        *,
        threads: int | None = None,
        device: int | None = None,
    ) -> None:
        self.problem = as_problem(problem)
        self._cases = self.problem.cases
        self._backend, self._threads = acquire(Hardware(backend, threads, device), self.cases)
        self._deap_names = DeapNames(self.problem.vocabulary)

    @property
    def backend(self) -> str:
        return self._backend.name

    @property
    def cases(self) -> int:
        return self._cases.size

    @property
    def tokens(self) -> dict[str, int]:
        """The number that stands for each function and input in `pack_postfix`."""
        return dict(self.problem.vocabulary.tokens)

    def pack(self, programs: Iterable[Any], output: str | None = None) -> Programs:
        """From program texts, gpu-gp trees or DEAP trees. Name `output` if there are several."""
        if isinstance(programs, str | Tree):
            programs = [programs]
        return self._pack(stack_trees([self._postfix(program) for program in programs]), output)

    def pack_postfix(
        self, tokens: ArrayLike, sizes: ArrayLike, output: str | None = None
    ) -> Programs:
        """From a padded array whose row i starts with a tree of `sizes[i]` tokens, in postfix."""
        return self._pack(from_arrays(tokens, sizes, self.problem.vocabulary), output)

    def losses(self, programs: Programs | Iterable[Any]) -> NDArray[np.int64]:
        """(programs,): the cases that each gets wrong."""
        return self._backend.errors(self._packed(programs), self._cases)

    def outputs(self, programs: Programs | Iterable[Any]) -> NDArray[np.bool_]:
        """(programs, cases): each one's answer to each case."""
        return to_bits(self._backend.outputs(self._packed(programs), self._cases), self.cases)

    def _pack(self, trees: Trees, output: str | None) -> Programs:
        programs, outputs = pack(trees, self._threads), self.problem.outputs
        if output is not None:
            programs.targets[:] = match_names([output], outputs, "output")
        elif len(outputs) > 1:
            raise InputError(f"say which output to score, as in pack(..., output={outputs[0]!r})")
        return programs

    def _packed(self, programs: Programs | Iterable[Any]) -> Programs:
        if isinstance(programs, Programs):
            return checked(programs, len(self._cases.leaves), len(self._cases.targets))
        return self.pack(programs)

    def _postfix(self, program: Any) -> Row:
        vocabulary = self.problem.vocabulary
        if isinstance(program, Tree) and program.vocabulary == vocabulary:
            return program.tokens
        if isinstance(program, str | Tree):
            return vocabulary.read(str(program))
        if isinstance(program, list) and program and hasattr(program[0], "arity"):
            return self._deap_names.postfix(program)
        raise InputError(f"a program is text, a gpu_gp.Tree or a DEAP tree, not {brief(program)}")
