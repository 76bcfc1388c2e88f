"""Made-up rows, on which a formula that fits by a pole or a fast wave gives itself away."""

import numpy as np

from gpu_gp.native.streams import generator
from gpu_gp.problems.rows import Numbers, Rows

PROBES = 256  # of each of four kinds
STEP = 0.4  # in standard deviations, over the fourth root of the rows
OUTREACH = 0.25  # how far past a row a probe may lie, as a share of the way from another


def probe_features(features: Numbers, worth: float) -> Numbers:
    """Real rows; those a step ahead, and a step behind; and mixtures of two rows."""
    rng, rows = generator(0), features.shape[1]
    centres = features[:, np.arange(PROBES) % rows]
    one, other = features[:, rng.integers(rows, size=(2, PROBES))].swapaxes(0, 1)
    steps = (one - other) * STEP / worth**0.25
    shares = rng.uniform(-OUTREACH, 0.5, PROBES) + rng.uniform(-0.1, 0.1, one.shape)
    reaches = shares * (other - centres)
    is_flag = ((features == 0) | (features == 1)).all(axis=1, keepdims=True)
    keeps_sign = (features >= 0).all(axis=1, keepdims=True) | (features <= 0).all(
        axis=1, keepdims=True
    )
    room = np.where(is_flag, 0, np.where(keeps_sign, np.abs(centres), np.inf))
    steps, reaches = np.clip(steps, -room / 4, room / 4), np.clip(reaches, -room / 2, room / 2)
    return np.hstack([centres, centres + steps, centres - steps, centres + reaches])


@np.errstate(all="ignore")
def wildness(outputs: Numbers, probes: Rows, loss: str) -> Numbers:
    """For each row of `outputs`, its bends and its excursions past the bounds, as a loss.

    Outputs that are not finite are passed over.
    """
    centres, ahead, behind, _ = outputs.reshape(len(outputs), 4, PROBES).swapaxes(0, 1)
    bends, (low, high) = ahead + behind - 2 * centres, probes.targets[:, 0]
    beyond = outputs - np.clip(outputs, low, high)
    if loss == "log_loss":
        bends = bends / np.cosh(np.clip(centres, -6, 6) / 2) / 3
    return _mean_size(bends, loss) + _mean_size(beyond, loss)


def _mean_size(errors: Numbers, loss: str) -> Numbers:
    sizes = np.abs(errors, out=errors) if loss == "mae" else np.square(errors, out=errors)
    means: Numbers = sizes.mean(axis=1)
    is_undefined = ~np.isfinite(means)
    means[is_undefined] = np.nan_to_num(sizes[is_undefined], posinf=0).mean(axis=1)
    return means
