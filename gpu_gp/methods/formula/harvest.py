"""From an island's pool to candidates for the front."""

from dataclasses import replace

from gpu_gp.methods.formula.front import Candidate
from gpu_gp.methods.formula.island import Breeder, Island
from gpu_gp.methods.formula.links import IDENTITY
from gpu_gp.methods.formula.pruning import pruned
from gpu_gp.programs.computing import compute

FIT_STEPS, EXACT_FIT_STEPS = 3, 12


def harvest(breeder: Breeder, island: Island, choice: Candidate) -> tuple[Island, list[Candidate]]:
    """Those of the pool's front that are new, as formulas for the target itself."""
    judge, link, pool = breeder.judge, breeder.link, island.pool
    leaders, first_row = pool.front(), judge.samples.features[:, :1]
    new = [at for at in leaders.tolist() if pool.losses[at] not in island.seen]

    def is_negative(tokens: tuple[int, ...]) -> bool:
        return bool(compute(judge.tree(tokens), first_row, 1) < 0)

    formulas = (tokens for at in new for tokens in link.formulas(pool.sums.one(at), is_negative))
    trees = judge.simplified([judge.tree(tokens) for tokens in dict.fromkeys(formulas)])
    if link is not IDENTITY or island.is_nearly_exact:
        steps = EXACT_FIT_STEPS if island.is_nearly_exact else FIT_STEPS
        trees += judge.simplified(judge.refitted(trees, judge.quick_rows, steps))
    found = judge.candidates(trees, breeder.number)
    if island.is_nearly_exact and found:
        best = min(found, key=lambda each: each.score)
        if best.score < choice.score or best.loss <= judge.objective.least:
            found += pruned(best, judge)
    return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found
