"""What runs return."""

import math
import statistics
from dataclasses import dataclass, fields
from typing import Any, Self

from gpu_gp.engine.history import History
from gpu_gp.engine.stop import StopReason
from gpu_gp.errors import InputError, brief
from gpu_gp.models.model import Model
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tree import Forest
from gpu_gp.records import finite
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.version import __version__

RUN_KEYS = "method", "seed", "stop_reason", "generations", "evaluations", "seconds"


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Evaluation):
    """The best program of a run, with its figures. The keys of `--json` are its attributes.

    Those of the model, such as `program`, `formula`, `loss`, `r2`, `proved` and `front`, are listed
    with the base class. One that does not apply to the task or the method is None.

    Attributes:
        method: The method that searched.
        seed: The seed, which repeats the run.
        stop_reason: `target`, `generations`, `evaluations`, `time`, `stagnation`, `callback` or
            `interrupted`.
        generations: The number of the last generation. The first population is generation 0.
        evaluations: The number of programs that were scored.
        seconds: How long the run took, not counting compilation.
        evaluator_seconds: How much of that went on the backend's scoring. It is None in a result
            that release 0.1.0 stored.
        evolved_size: The size of the best program before it was simplified.
        settings: Every option, as the preset and the user resolved it.
        history: A `Progress` for each generation.
        population: The last `Population` of a single run of tree GP on one output.
        version: The release of gpu-gp that made the result.
    """

    method: str
    seed: int
    stop_reason: StopReason
    generations: int
    evaluations: int
    seconds: float
    evolved_size: int
    settings: dict[str, Any]
    history: History
    evaluator_seconds: float | None = None
    population: Any = None
    version: str = __version__

    @classmethod
    def restored(cls, record: dict[str, Any], model: Model, history: History) -> Self:
        """Rebuild a result from what `as_dict` returned."""
        kept = {x.name: record[x.name] for x in fields(cls) if x.name in record}
        kept = with_infinities(kept) | {"test": kept.get("test") and with_infinities(kept["test"])}
        forest = model.forest
        if "simplified" in record and not isinstance(forest, Netlist):
            forest = Forest.read(record["simplified"], forest.vocabulary, forest.outputs)
        return cls(**kept, model=model, history=history, _simplification=forest)

    @property
    def rules(self) -> int | None:
        """The number of rules in a rule set, counting the default."""
        return self.model.explanation().get("rules")

    @property
    def rule_table(self) -> list[dict[str, Any]] | None:
        """Each rule's `if`, `target`, `class`, `weight`, `rows`, `coverage` and `accuracy`."""
        return self.model.explanation().get("rule_table")

    @property
    def importance(self) -> dict[str, float] | None:
        """Each input's share in a rule set's predictions, the largest first."""
        return self.model.explanation().get("importance")

    @property
    def subgroups(self) -> list[dict[str, Any]] | None:
        """The training rows of a rule set, grouped by the inputs that explain them."""
        return self.model.explanation().get("subgroups")

    @property
    def chromosome(self) -> str | None:
        """The genes that GEP found, in Karva notation."""
        return self.model.explanation().get("chromosome")

    @property
    def listing(self) -> str | None:
        """The instructions that linear GP found."""
        return self.model.explanation().get("listing")

    @property
    def definitions(self) -> str | None:
        """The automatically defined functions that tree GP found, and the tree that calls them."""
        return self.model.explanation().get("definitions")

    def __repr__(self) -> str:
        keys = "problem", "seed", "stop_reason", "generations", "solved", "loss", "size"
        figures = ", ".join(f"{key}={getattr(self, key)!r}" for key in keys)
        return f"Result({figures}, program={brief(self.program)})"

    def _repr_html_(self) -> str:
        from gpu_gp.report.pages import run_card

        return run_card(self)

    def outline(self) -> dict[str, Any]:
        """Return the few figures by which runs are compared."""
        keys = *RUN_KEYS, "problem", "loss", "size", "solved", "proved", "test"
        return {key: getattr(self, key) for key in keys}

    def as_dict(self) -> dict[str, Any]:
        """Return the record that `--json` prints."""
        first_keys = *RUN_KEYS, *([] if self.evaluator_seconds is None else ["evaluator_seconds"])
        last_keys = "evolved_size", *(["test"] if self.test else []), "version", "settings"
        first, last = (
            {key: getattr(self, key) for key in keys} for keys in (first_keys, last_keys)
        )
        middle = super().as_dict() | self.model.explanation()
        record: dict[str, Any] = finite({"problem": None} | first | middle | last)
        return record


def with_infinities(scores: dict[str, Any]) -> dict[str, Any]:
    worst = {"loss": math.inf, "r2": -math.inf, "chi_square": math.inf}
    return {key: worst.get(key) if value is None else value for key, value in scores.items()}


class Results(list[Result]):
    """The results of `run_many`: a list with one for each seed, in order."""

    def _repr_html_(self) -> str:
        from gpu_gp.report.pages import runs_card

        return runs_card(finite(self.summary()), [finite(each.outline()) for each in self])

    def to_frame(self) -> Any:
        """Return a pandas DataFrame with a row for each seed, and a column for each plain key.

        A test score has a key such as `test_r2`.

        Raises:
            InputError: pandas is not installed.
        """
        try:
            import pandas
        except ImportError as failure:
            raise InputError("this needs pandas; install gpu-gp's pandas extra") from failure
        records = (x.as_dict() | {f"test_{k}": v for k, v in (x.test or {}).items()} for x in self)
        rows = [{k: v for k, v in x.items() if not isinstance(v, dict | list)} for x in records]
        return pandas.DataFrame(rows).set_index("seed") if rows else pandas.DataFrame()

    def summary(self) -> dict[str, Any]:
        """Return the success rate, and medians over the solved runs (None if there are none).

        `median_loss`, and any `mean_r2` and `mean_fitness`, are over all runs.

        A run that was interrupted is neither a success nor a failure, and is left out.
        """
        finished = [result for result in self if result.stop_reason != "interrupted"]
        solved = [result for result in finished if result.solved]
        summary: dict[str, Any] = {
            "runs": len(finished),
            "solved": len(solved),
            "success_rate": len(solved) / len(finished) if finished else None,
        }
        for key in "generations", "evaluations", "size", "seconds":
            values = [getattr(result, key) for result in solved]
            summary[f"median_{key}"] = statistics.median(values) if values else None
        for key in "r2", "fitness":
            values = [getattr(result, key) for result in finished]
            if values and None not in values:
                summary[f"mean_{key}"] = statistics.fmean(values)
        losses = [result.loss for result in finished]
        return summary | {"median_loss": statistics.median(losses) if losses else None}
