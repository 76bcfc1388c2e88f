"""The evaluator, for people who bring their own search."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names
from gpu_gp.operators.options import TreeOptions
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.foreign import DeapNodes, from_arrays, from_calls
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs, checked
from gpu_gp.programs.parsing import macros_among
from gpu_gp.programs.tokens import Row, Trees, replace_rows
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.wiring import has_inner_signals, read_netlist
from gpu_gp.readers.files import FileName
from gpu_gp.readers.sources import as_problem
from gpu_gp.scores.programs import NumericScorer


class Evaluator:
    """Scores whole populations of programs on one problem, for a search of your own.

    Args:
        problem: The name of a built-in problem, a table or a PLA file, or a `Problem`.
        backend: `cuda`, `cpu` or `numpy`; `auto` takes a usable GPU, and else the CPU.
        threads: How many threads to use. By default one for each usable core.
        device: Which GPU to use, from 0.
        loss: On numbers, the name of a loss, or a function of the outputs and the targets. By
            default `mse`, or `log_loss` for classes.
        precision: On numbers, `float32` or `float64`. By default outputs are float64, and losses
            are float32 where the data allow it and the fit is not close.
        functions: On numbers, the `Primitive`s of your own that programs may call.

    Raises:
        InputError: The problem cannot be read, an option does not suit it, or the backend cannot
            run here.

    Example:
        >>> gpu_gp.Evaluator("mux11").losses(["d3"])
        array([896])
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
        if not self.problem.has_cases:
            raise InputError("an Evaluator needs cases, and this problem has a fitness")
        self._backend, self._threads = acquire(Hardware(backend, threads, device), self.problem)
        given = {"functions": functions or "not", "loss": loss, "precision": precision}
        settings, self._numbers = TreeOptions.checked(given).suited_to(self.problem), None
        if isinstance(self.problem, NumericProblem):
            self.problem = replace(self.problem, macros=macros_among(settings.functions))
            self._numbers = NumericScorer(
                self.problem, self._backend, settings.loss, settings.precision
            )
        self._deap_nodes = DeapNodes(self.problem.vocabulary)

    @property
    def backend(self) -> str:
        """The name of the backend in use: `cuda`, `cpu` or `numpy`."""
        return self._backend.name

    @property
    def cases(self) -> int:
        """The number of cases or rows that each program is scored on."""
        return self.problem.size

    @property
    def tokens(self) -> dict[str, int]:
        """The number that stands for each function and input in `pack_postfix`."""
        return dict(self.problem.vocabulary.tokens)

    def pack(self, programs: Iterable[Any], output: str | None = None) -> Programs:
        """Convert programs to the form that the backends run, so that they can be scored again.

        Args:
            programs: Program texts, `Tree`s or DEAP trees.
            output: The name of the output to score them on, if the problem has several.

        Returns:
            The packed programs, for `losses` and `outputs`.

        Raises:
            InputError: A program is malformed or uses an unknown name, or `output` is missing.
        """
        given: list[Any] = [programs] if isinstance(programs, str | Tree) else list(programs)
        if given and all(map(_is_deap_tree, given)):
            return self._pack(self._deap_nodes.trees(given), output)
        texts = [each if isinstance(each, str) else "" for each in given]
        trees = from_calls(texts, self.problem.vocabulary)
        unread = {row: self._postfix(given[row]) for row in np.where(trees.sizes == 0)[0].tolist()}
        return self._pack(replace_rows(trees, unread), output)

    def pack_postfix(
        self, tokens: ArrayLike, sizes: ArrayLike, output: str | None = None
    ) -> Programs:
        """Convert an array of postfix trees to the form that the backends run.

        Args:
            tokens: Integers as in `self.tokens`, with a padded row for each tree.
            sizes: The number of tokens in each tree.
            output: The name of the output to score them on, if the problem has several.

        Returns:
            The packed programs, for `losses` and `outputs`.

        Raises:
            InputError: A row does not start with one whole tree, or `output` is missing.
        """
        return self._pack(from_arrays(tokens, sizes, self.problem.vocabulary), output)

    def losses(self, programs: Programs | Iterable[Any]) -> NDArray[Any]:
        """Score each program.

        Args:
            programs: What `pack` returns, or what it takes.

        Returns:
            An array with a loss for each program. On bits that is the number of wrong cases. On
                numbers it is infinite for a program with an output that is not finite.

        Raises:
            InputError: A program is malformed or uses an unknown name.
        """
        if self._numbers:
            return self._numbers.losses(self._packed(programs))
        return self._backend.errors(self._packed(programs), self._bits)

    def outputs(self, programs: Programs | Iterable[Any]) -> NDArray[Any]:
        """Run each program on every case.

        Args:
            programs: What `pack` returns, or what it takes.

        Returns:
            An array of shape (programs, cases): bits, numbers, or for a class its log-odds.

        Raises:
            InputError: A program is malformed or uses an unknown name.
        """
        if self._numbers:
            return self._numbers.outputs(self._packed(programs))
        return to_bits(self._backend.outputs(self._packed(programs), self._bits), self.cases)

    @property
    def _bits(self) -> Cases:
        assert isinstance(self.problem, BooleanProblem)
        return self.problem.cases

    def _pack(self, trees: Trees, output: str | None) -> Programs:
        vocabulary, outputs = self.problem.vocabulary, self.problem.outputs
        if self._numbers:
            programs = pack_numeric(trees, vocabulary, self._threads)
        else:
            programs = pack(trees, self._threads)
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
        if isinstance(program, str) and has_inner_signals(program, vocabulary):
            return read_netlist(program, vocabulary, [""]).tree(0).tokens
        if isinstance(program, str | Tree):
            return Tree.read(str(program), vocabulary).tokens
        if _is_deap_tree(program):
            return self._deap_nodes.trees([program]).row(0)
        raise InputError(f"a program is text, a gpu_gp.Tree or a DEAP tree, not {brief(program)}")


def _is_deap_tree(program: Any) -> bool:
    return isinstance(program, list) and bool(program) and hasattr(program[0], "arity")
