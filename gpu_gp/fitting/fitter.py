"""Fitting the weights and constants of a batch of sums, through the evaluator."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting import solver
from gpu_gp.fitting.solver import FitProgress, StepOptions
from gpu_gp.fitting.sums import MOST_TERMS, Sums, append_term, outputs_of_sums, pack_sums
from gpu_gp.losses import LOSSES
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import aligned
from gpu_gp.native.threads import Tickets, in_parallel, share
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import DIFFERENCE_STEPS, MOST_COLUMNS, PackedSums
from gpu_gp.programs.vocabulary import Vocabulary

LARGEST_WEIGHT = 1e200
FIRST_DAMPING = 0.01
NANOSECONDS_PER_PRODUCT = 8
LEAST_IN_FLIGHT = 2**23  # sums times rows: a batch that fills a GPU


@dataclass(frozen=True)
class FitOptions:
    """What a fit is after."""

    steps: int
    gain: float = 1e-9  # a step must promise this share of the loss
    node_penalty: float = 0.0  # these two as in `StepOptions`
    least_saving: float = 0.0
    bars: Numbers | None = None  # by size: only a sum that promises less takes a further step
    heeds_time: bool = False


@dataclass(frozen=True)
class Fitter:
    vocabulary: Vocabulary
    backend: Backend
    threads: int

    def fit(self, sums: Sums, rows: Rows, options: FitOptions) -> Numbers:
        """Fit `sums` in place, dropping terms that do not pay, and return their losses."""
        losses = self.fit_in_place(
            sums, pack_sums(sums, self.vocabulary, self.threads), rows, options
        )
        _drop_weightless(sums, losses)
        return losses

    def fit_in_place(
        self, sums: Sums, trial: PackedSums, rows: Rows, options: FitOptions
    ) -> Numbers:
        """Fit sums from their packed form. A term that does not pay stays, with weight 0.

        A GPU gets them in several batches, so that it scores one while the host solves another.
        """
        count = len(sums.counts)
        losses, promises = np.full(count, np.inf), np.full(count, np.inf)
        fits = FitProgress(
            losses, promises, np.zeros(count, np.int32), np.full(count, FIRST_DAMPING)
        )
        stepping = StepOptions(
            list(LOSSES.values())[rows.loss].is_quadratic,
            options.node_penalty,
            options.least_saving,
            float(np.finfo(rows.leaves.dtype).eps),
            DIFFERENCE_STEPS[rows.leaves.itemsize],
        )
        batches = min(max(count * rows.size // LEAST_IN_FLIGHT, 1), self.backend.in_flight)
        fitter = replace(self, threads=1) if batches > 1 else self

        def fit_batch(chosen: NDArray[np.intp]) -> None:
            for _ in range(1 + options.steps):
                fitter._step(sums, trial, chosen, rows, fits, stepping)
                bars = losses[chosen] * (1 - options.gain)
                if options.bars is not None:
                    bars = np.minimum(bars, options.bars.take(fits.sizes[chosen], mode="clip"))
                chosen = chosen[promises[chosen] < bars]
                if not len(chosen) or (options.heeds_time and is_overdue()):
                    break

        in_parallel(fit_batch, [np.arange(at, count, batches) for at in range(batches)], batches)
        return losses

    def losses(self, packed: PackedSums, rows: Rows) -> Numbers:
        """Compute the losses. Those of a fit are predicted, which dependent terms can upset."""
        frozen = packed.frozen()
        normal_equations = self.backend.normal_equations(
            frozen, np.arange(len(packed.counts)), rows
        )
        losses = normal_equations.values[normal_equations.starts[:-1] + frozen.columns]
        return np.where(losses < np.inf, losses, np.inf)

    def outputs(self, sums: Sums, rows: Rows) -> Numbers:
        packed = pack_sums(sums, self.vocabulary, self.threads)
        return outputs_of_sums(packed, rows, self.backend, self.threads)

    def _step(
        self,
        sums: Sums,
        trial: PackedSums,
        chosen: NDArray[np.intp],
        rows: Rows,
        fits: FitProgress,
        stepping: StepOptions,
    ) -> None:
        normal_equations = self.backend.normal_equations(trial, chosen, rows)

        def job(tickets: Tickets) -> None:
            table = aligned((MOST_COLUMNS + 1, MOST_COLUMNS + 8), np.float64)
            places = np.empty(MOST_TERMS, np.int64)
            solver.step(
                tickets, sums, trial, chosen, normal_equations, fits, stepping, table, places
            )

        share(job, self.threads, len(normal_equations.values) * NANOSECONDS_PER_PRODUCT)


@compiled
def _drop_weightless(sums: Sums, losses: Numbers) -> None:
    """Take out the terms of weight 0. A sum whose weights have run away becomes invalid."""
    for at in range(len(sums.counts)):
        for weight in sums.weights[at, : sums.counts[at] + 1]:
            losses[at] = losses[at] if abs(weight) < LARGEST_WEIGHT else np.inf
        count, start, sums.counts[at] = sums.counts[at], 0, 0
        for term in range(count):
            stop, weight = sums.ends[at, term + 1], sums.weights[at, term + 1]
            if weight != 0 and term == sums.counts[at]:
                sums.counts[at] += 1
            elif weight != 0:
                append_term(sums, at, sums.tokens[at][start:stop], weight)
            start = stop
