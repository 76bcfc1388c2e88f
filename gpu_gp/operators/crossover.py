"""Subtree crossover: choose the two subtrees that a pair of parents swap."""

from gpu_gp.native.compiler import inlined
from gpu_gp.native.streams import Stream, below, uniform
from gpu_gp.operators.grammar import Grammar, Stack, random_node
from gpu_gp.programs.tokens import FIRST_LEAF, Tokens, depth, level, subtree_start

Cut = tuple[int, int]  # a subtree's start and stop; an empty cut swaps nothing
FIRST_POINTS = 10
BLIND_DRAWS = 16


@inlined
def koza_cuts(
    stream: Stream, grammar: Grammar, rate: float, mother: Tokens, father: Tokens, stack: Stack
) -> tuple[Cut, Cut]:
    """Choose points that are functions with probability `rate`, and keep both children legal."""
    for _ in range(FIRST_POINTS):
        node = random_node(stream, mother, uniform(stream) < rate)
        cut = subtree_start(mother, node), node + 1
        is_function = uniform(stream) < rate
        for _ in range(2):
            partner = _partner(stream, grammar, is_function, mother, cut, father, stack)
            if partner[1]:
                return cut, partner
            is_function = not is_function
    return (0, 0), (0, 0)


@inlined
def uniform_cuts(stream: Stream, mother: Tokens, father: Tokens) -> tuple[Cut, Cut]:
    """Choose any node below each root, whatever the limits."""
    if min(len(mother), len(father)) == 1:
        return (0, 0), (0, 0)
    one, other = below(stream, len(mother) - 1), below(stream, len(father) - 1)
    return (subtree_start(mother, one), one + 1), (subtree_start(father, other), other + 1)


@inlined
def _partner(
    stream: Stream,
    grammar: Grammar,
    is_function: bool,
    mother: Tokens,
    cut: Cut,
    father: Tokens,
    stack: Stack,
) -> Cut:
    """Choose uniformly among the legal cuts of `father`: by blind draws, and then by a sweep."""
    chosen, legal = (0, 0), 0
    for step in range(-BLIND_DRAWS, len(father)):
        node = random_node(stream, father, is_function) if step < 0 else step
        if step >= 0 and (father[node] < FIRST_LEAF) != is_function:
            continue
        other = subtree_start(father, node), node + 1
        own, donor = mother[cut[0] : cut[1]], father[other[0] : other[1]]
        if fits(grammar, mother, cut, donor, stack) and fits(grammar, father, other, own, stack):
            if step < 0:
                return other
            legal += 1
            if below(stream, legal) == 0:
                chosen = other
    return chosen


@inlined
def fits(grammar: Grammar, tree: Tokens, cut: Cut, graft: Tokens, stack: Stack) -> bool:
    """Say whether `tree` stays within the limits with `graft` in place of its cut."""
    if len(tree) - (cut[1] - cut[0]) + len(graft) > grammar.max_nodes:
        return False
    if len(tree) - cut[1] + len(graft) - 1 <= grammar.max_depth:  # even if all were in one chain
        return True
    levels_left = grammar.max_depth - level(tree, cut[1] - 1)
    return len(graft) - 1 <= levels_left or depth(graft, stack) <= levels_left
