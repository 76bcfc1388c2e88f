"""Turning an island's sums into candidates for the front: formulas for the target itself."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting.least_squares import MOST_NUMBERS
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.fitting.sums import Sum
from gpu_gp.methods.formula.candidates import QUICK_ROWS, Candidate, Front
from gpu_gp.methods.formula.island import Island, IslandBreeder
from gpu_gp.methods.formula.pruning import ROUNDS, Pruner
from gpu_gp.primitives import MUL
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import number_token
from gpu_gp.programs.tree import Tree

CANDIDATE_FIT_STEPS, EXACT_FIT_STEPS = 3, 12
MOST_PRUNED_NODES, MOST_SNAPPED_NODES, FEW_ROUNDS = 40, 56, 5  # of a formula that is not exact
PRECISE = 6.0  # nats a row, by which a formula beats a constant: few rows then tell enough
MOST_MENDED = 6
LASTING_SHARE = 0.4  # of a formula's length, which pruning will hardly take off


def front_candidates(
    breeder: IslandBreeder, island: Island, front: Front
) -> tuple[Island, list[Candidate]]:
    """Turn the new sums on the pool's front into formulas for the target, and prune the best."""
    scorer, pool, leaders = breeder.scorer, island.pool, island.pool.front()
    choice = front.choice
    new = [pool.sums.one(at) for at in leaders.tolist() if pool.losses[at] not in island.seen]
    trees = scorer.simplified(_formulas(breeder, island, new))
    if breeder.number or island.is_nearly_exact:
        steps = EXACT_FIT_STEPS if island.is_nearly_exact else CANDIDATE_FIT_STEPS
        noise = choice.noise if scorer.likelihood(choice.noise).loss.variance_power else None
        trees += scorer.simplified(scorer.refitted(trees, scorer.quick_rows(noise), steps))
    rows = max(island.rows, QUICK_ROWS)
    small = [tree for tree in trees if len(tree) <= MOST_PRUNED_NODES]
    trees += mended(small[:: len(small) // MOST_MENDED + 1], Pruner.of(choice, scorer, rows))
    found = scorer.candidates(trees, breeder.number, front)
    if oversize := [tree for tree in trees if len(tree) > scorer.grammar.max_nodes]:
        snapped = Pruner.of(choice, scorer, rows).snapped(min(oversize, key=len))
        found += scorer.candidates([snapped], breeder.number)
    hopeful = min(found, key=lambda x: x.nll + LASTING_SHARE * x.penalty, default=None)
    if hopeful and hopeful.nll + LASTING_SHARE * hopeful.penalty < choice.score:
        is_precise = scorer.baseline - hopeful.nll > PRECISE * scorer.samples.effective_size
        pruner = Pruner.of(hopeful, scorer, island.rows if is_precise else rows)
        size, is_exact = len(hopeful.tree), island.is_nearly_exact
        rounds = ROUNDS if is_exact else FEW_ROUNDS if size <= MOST_PRUNED_NODES else 0
        found += pruner.pruned(hopeful, rounds) if is_exact or size <= MOST_SNAPPED_NODES else []
    return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found


def mended(trees: Sequence[Tree], pruner: Pruner) -> list[Tree]:
    """Return those formulas that a change can bring within the constraints, refitted and not."""
    scorer, found = pruner.scorer, []
    for tree in trees:
        if (other := scorer.constraints.mended(tree)) is not tree and not is_overdue():
            found.append(other := scorer.simplest(other))
            if 0 < len(numbers_of(other)) <= MOST_NUMBERS:
                found.append(pruner.fitted(other).tree)
    return found


def _formulas(breeder: IslandBreeder, island: Island, sums: list[Sum]) -> list[Tree]:
    """Undo the island's transform and groups. Signs are judged at the largest target."""
    scorer, targets = breeder.scorer, breeder.scorer.samples.targets
    largest, reduction = np.abs(targets).argmax(), island.weighting and island.weighting.reduction
    row, target = scorer.samples.features[:, [largest]], targets[largest]
    if reduction:
        offsets, factors = reduction.parts(row)
        row, target = reduction.features(row), (target - offsets[0]) / factors[0]

    def is_negative(tokens: tuple[int, ...]) -> bool:
        return bool(compute(scorer.tree(tokens), row, 1) < 0)

    found = dict.fromkeys(x for each in sums for x in breeder.transform.formulas(each, is_negative))
    sign = (number_token(-1.0), MUL) if breeder.transform.power % 2 == 0 and target < 0 else ()
    return [scorer.tree(reduction.expanded(x + sign) if reduction else x + sign) for x in found]
