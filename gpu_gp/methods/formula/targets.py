"""What an island's sums are fitted to: a transform of the target, with a weight for each row.

Transforming noisy targets would bias them. So the transform is made linear around the outputs of a
pilot formula, and the rows are weighted by the noise, as in fitting a generalised linear model.
"""

from typing import Any, NamedTuple

import numpy as np

from gpu_gp.engine.stored import Stored
from gpu_gp.fitting.noise import NOISES
from gpu_gp.fitting.samples import Samples
from gpu_gp.losses import LOSSES, MSE, Loss
from gpu_gp.methods.formula.reduction import Reduction, restored_reduction, stored_reduction
from gpu_gp.methods.formula.transforms import IDENTITY, TargetTransform
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

EXAMPLES = 256
SMALL_TARGETS = 0.02  # the share of the rows that count no more for being nearer to 0


class Weighting(NamedTuple):
    noise: str | None = None  # None weighs the transformed rows alike
    pilot: Tree | None = None  # None takes the targets to be free of noise
    reduction: Reduction | None = None  # then the sums are of its groups

    def stored(self) -> Record:
        pilots = [self.pilot.tokens] if self.pilot else []
        return {"noise": self.noise, "pilot": pilots, "reduction": stored_reduction(self.reduction)}

    @classmethod
    def restored(cls, stored: Stored) -> "Weighting":
        return cls(
            stored["noise"], next(iter(stored.trees("pilot")), None), restored_reduction(stored)
        )


class Target(NamedTuple):
    rows: Rows
    examples: Numbers  # (rows, leaves): the first few
    loss: Loss
    spread: float  # of the transformed targets
    baseline: float  # the loss of being that far off
    resolution: float  # the least loss that the precision can tell


@np.errstate(all="ignore")
def target_of(
    samples: Samples, transform: TargetTransform, count: int, precision: str, weighting: Weighting
) -> Target:
    features, y = samples.features[:, :count], samples.targets[:count]
    (noise, pilot, reduction), weights, loss = weighting, samples.weights[:count], samples.loss
    offsets, factors = reduction.parts(features) if reduction else (0.0, 1.0)
    z = transform.forward((y - offsets) / factors)
    if noise:
        fitted = compute(pilot, features, count) if pilot else y
        z, precisions = _linearised(
            y - offsets, fitted - offsets, factors, transform, LOSSES[NOISES[noise]]
        )
        is_sound = np.isfinite(precisions) & (np.abs(z) < 1e140)
        z, precisions = np.where(is_sound, z, 0), np.where(is_sound, precisions, 0)
        weights = weights * (precisions / precisions.max() if precisions.any() else 1)
    if noise or ((reduction or transform is not IDENTITY) and loss.variance_power):
        loss = MSE
    centre = np.average(z, weights=weights)
    spread = float(np.sqrt(np.average(np.square(z - centre), weights=weights)))
    size, share = float(np.abs(z).mean()), 1e-6 if precision == "float32" else 1e-13
    baseline, resolution = (loss.of_error(spread * x, size) for x in (1, share))
    features = reduction.features(features) if reduction else features
    if reduction and not (
        np.abs(features).max(axis=1).min() > 1e-6 and np.abs(features).max() < 1e6
    ):
        precision = "float64"
    rows = rows_of(features, z[None], weights, loss, precision)
    examples = np.array(rows.leaves[:, : min(count, EXAMPLES)].T, np.float64, order="C")
    return Target(rows, examples, loss, spread, baseline + 1e-300, resolution)


def _linearised(
    y: Numbers, fitted: Numbers, factors: Any, transform: TargetTransform, loss: Loss
) -> tuple[Numbers, Numbers]:
    """Return the working targets, and how precise each is."""
    scale, misses = np.abs(y).max() + 1e-300, np.abs(y - fitted)
    small = np.quantile(np.abs(y), SMALL_TARGETS) + 1e-30 * scale
    deviations = ((np.abs(fitted) + small) / scale) ** (loss.variance_power / 2)
    if loss.power == 1 and misses.any():
        deviations = np.sqrt(1 + misses / misses.mean())
    if transform.power == 2:  # a root is too steep near 0 to be made linear there
        least = np.maximum(deviations * np.median(misses / deviations), small / 10)
        fitted = np.copysign(np.maximum(np.abs(fitted), least), fitted) if misses.any() else fitted
    y, fitted = y / factors, fitted / factors
    slopes = transform.slope(fitted)
    z = y if transform is IDENTITY else transform.forward(fitted) + (y - fitted) * slopes
    logs = -2 * (np.log(deviations) + np.log(np.abs(slopes)) - np.log(np.abs(factors)))
    return z, np.exp(logs - logs.max(where=np.isfinite(logs), initial=-1e300))
