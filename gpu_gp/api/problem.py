"""The public way to make a problem of a user's file or arrays."""

from abc import ABC
from typing import Any

from gpu_gp.options import refuse_strays
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem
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


Problem.register(BaseProblem)  # type: ignore[type-abstract]
