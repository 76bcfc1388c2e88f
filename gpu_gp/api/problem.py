"""The public way to make a problem of a user's file or arrays."""

from abc import ABC
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from gpu_gp.operators.options import FUNCTION_LIST
from gpu_gp.options import number, refusal, refuse_strays, whole
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.parsing import macros_among
from gpu_gp.readers import sources
from gpu_gp.readers.files import FileName
from gpu_gp.readers.settings import FOR_ARRAYS, Roles


class Problem(ABC):  # noqa: B024 (every kind of problem counts as an instance)
    """Inputs and the outputs to learn from them, as `run` and `Evaluator` take them.

    A problem has a `name`, `inputs`, `outputs`, a `task` and a `size`: its number of cases.
    """

    @staticmethod
    def from_file(path: FileName, **options: Any) -> AnyProblem:
        """Read a table, a PLA file or a circuit.

        Args:
            path: A delimited text file, a spreadsheet, or a circuit such as `.pla` or `.v`.
            **options: The table options of `gpu-gp run`, such as `target`, `ignore` and `missing`.

        Returns:
            A Boolean, regression or classification problem, as `task` or the cells decide.

        Raises:
            InputError: The file cannot be read, or is malformed or ambiguous.
        """
        return sources.from_file(path, Roles.checked(options))

    @staticmethod
    def from_arrays(
        X: Any,
        y: Any,
        weights: Any = None,
        task: str | None = None,
        *,
        sigma: Any = None,
        **options: Any,
    ) -> AnyProblem:
        """Make a problem of arrays or DataFrames that have a row for each case.

        Args:
            X: The inputs. Columns with no names are called x0, x1 and so on.
            y: The target. A Boolean target may have several columns.
            weights: How much each row counts.
            task: `boolean`, `regression` or `classification`. By default the cells decide.
            sigma: Each target's error bar, as one standard deviation, in place of `weights`.
            **options: `inputs`, `ignore`, `categorical`, `missing`, `decimal`, `dates` and
                `merge_case`, as for a file.

        Returns:
            A Boolean, regression or classification problem.

        Raises:
            InputError: The arrays differ in length, or hold cells that cannot be used.
        """
        refuse_strays(options, FOR_ARRAYS)
        return sources.from_arrays(X, y, weights, sigma, Roles.checked(options | {"task": task}))

    @staticmethod
    def from_fitness(
        fitness: Callable[[Any], Any],
        inputs: Iterable[str] | Mapping[str, Hashable] = (),
        functions: Iterable[Any] | str | None = None,
        *,
        constants: tuple[float, float] | list[float] | None = None,
        gives: Hashable = float,
        batch: bool = False,
        workers: Any = None,
    ) -> FitnessProblem:
        """Make a problem whose programs your own function scores.

        Args:
            fitness: Takes a `Program`, and returns a loss, a tuple of objectives, or a list or an
                array of errors by case. Less is better, and NaN ranks last.
            inputs: The names of a program's arguments, or a mapping of each name to its type.
            functions: What programs may call: names of built-in functions, `Primitive`s, Python
                functions and `Function`s. By default `add`, `sub`, `mul` and `pdiv`.
            constants: A tuple `(low, high)` to draw numbers from, or a list of the only numbers.
            gives: The type of a program's result.
            batch: Whether `fitness` takes a whole `Batch`, and returns an array of losses, a tuple
                of such arrays, or an array of shape (programs, cases).
            workers: A number of processes to call `fitness` on, a Dask `Client` or an `Executor`.

        Returns:
            The problem. Its `program(text)` makes a `Program` of a result's text or tree.

        Raises:
            InputError: A name is repeated or taken, or an argument is of the wrong kind.
        """
        if not callable(fitness):
            raise refusal("fitness", "a function", fitness)
        if workers is not None and not hasattr(workers, "submit"):
            workers = whole(1, 4096).convert("workers", workers)
        return fitness_problem(fitness, inputs, functions, constants, gives, bool(batch), workers)


def fitness_problem(
    fitness: Callable[[Any], Any] | None,
    inputs: Iterable[str] | Mapping[str, Hashable],
    functions: Iterable[Any] | str | None,
    constants: Any,
    gives: Hashable,
    is_batch: bool = False,
    workers: Any = None,
) -> FitnessProblem:
    if constants is not None:
        if not (isinstance(constants, list) or (type(constants) is tuple and len(constants) == 2)):
            raise refusal("constants", "a tuple (low, high) or a list of numbers", constants)
        values = [number(-1e300).convert("constants", x) for x in constants]
        constants = values if isinstance(constants, list) else tuple(sorted(values))
    options = {"constants": constants, "gives": gives, "is_batch": is_batch, "workers": workers}
    problem = FitnessProblem.of(fitness, inputs, functions, **options)
    named = ",".join(problem.named_functions)
    return replace(
        problem, macros=macros_among(FUNCTION_LIST.convert("functions", named) if named else ())
    )


Problem.register(BaseProblem)  # type: ignore[type-abstract]
