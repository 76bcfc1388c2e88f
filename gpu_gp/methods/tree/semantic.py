"""Semantic mutation: replacing a subtree by the best of all small expressions.

Forcing a node to false and to true shows on which cases it decides the output, and what it should
be there (semantic backpropagation; Pawlak, Wieloch and Krawiec, 2015). The evaluator then counts
those cases for every pair of inputs. From the counts follow the errors of any expression in the old
subtree and one such pair, so the host does no work for each candidate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.grammar import Grammar
from gpu_gp.operators.mutation import splice
from gpu_gp.operators.tournament import Indices
from gpu_gp.primitives import AND, OPERATIONS
from gpu_gp.problems.cases import Window
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import A, B, C, Programs
from gpu_gp.programs.tokens import (
    FALSE,
    FIRST_INPUT,
    FIRST_LEAF,
    TRUE,
    Tokens,
    Trees,
    depth,
    empty_trees,
    subtree_start,
)

MOST_NODES, NODES_TRIED = 32, 4  # that are mutated at once, and that are looked at for each of them
MOST_INPUTS = 360  # of more, each generation pairs a random choice
SHORTLIST = 16  # pairs for each node, on which every expression is tried
LEAST_SIGNIFICANCE = 2.0  # standard errors
REACH_WORDS = 256
NANOSECONDS_PER_PAIR = 8
SUBTREE, X, Y = -1, -2, -3  # an expression's variables
Counts = NDArray[np.int64]


class Library(NamedTuple):
    """The smallest expression of up to two gates for each function of a subtree and two inputs."""

    expressions: list[tuple[int, ...]]  # in postfix
    tables: NDArray[np.float64]  # (8, expressions): the output for 4 * subtree + 2 * x + y
    sizes: Counts  # without the subtree
    uses: Counts  # of the subtree


@cache
def library_of(primitives: tuple[int, ...]) -> Library:
    leaves: dict[tuple[int, ...], int] = {(SUBTREE,): 0xF0, (X,): 0xCC, (Y,): 0xAA}
    leaves |= {(token,): 0xFF * (token == TRUE) for token in primitives if token >= FIRST_LEAF}
    best: dict[tuple[int, int], tuple[int, ...]] = {}

    def keep(expression: tuple[int, ...], table: int) -> None:
        key = table & 0xFF, expression.count(SUBTREE)
        best[key] = min(best.get(key, expression), expression, key=len)

    def add_gate(inner: dict[tuple[int, ...], int]) -> None:
        for opcode in (token for token in primitives if token < FIRST_LEAF):
            gate = OPERATIONS[opcode]
            for place in range(gate.arity):
                choices = [(inner if at == place else leaves).items() for at in range(gate.arity)]
                for operands in product(*choices):
                    parts, tables = zip(*operands, strict=True)
                    keep((*sum(parts, ()), opcode), gate.apply(*tables))

    for leaf in leaves.items():
        keep(*leaf)
    add_gate(leaves)
    add_gate({expression: table for (table, _), expression in best.items()})
    tables, uses = np.array(list(best)).T
    sizes = np.array(list(map(len, best.values()))) - uses
    return Library(list(best.values()), (tables >> np.arange(8)[:, None] & 1) * 1.0, sizes, uses)


@lru_cache(4)
def _conjunctions(leaves: tuple[int, ...], outputs: int) -> Programs:
    """Return `and(x, y)` for each pair in the lower triangle, for each output in turn."""
    x, y = np.array(leaves)[np.array(np.tril_indices(len(leaves)))]
    entries = np.tile(AND | x << A | y << B | y << C, outputs)[:, None]
    targets = np.arange(outputs, dtype=np.int32).repeat(len(x))
    return Programs(entries, np.ones_like(targets), targets, np.empty((len(targets), 0)))


class Replacement(NamedTuple):
    gain: float  # in errors, less the penalty of further nodes
    start: int
    stop: int
    tokens: list[int]
    reach: int  # a bit for each of the first cases, set where the subtree decides the output

    def conflicts_with(self, other: "Replacement") -> bool:
        """Tell whether the two share nodes, or much of their cases, so that gains may not add."""
        least = min(self.reach.bit_count(), other.reach.bit_count())
        is_nested = self.start < other.stop and other.start < self.stop
        return is_nested or 3 * (self.reach & other.reach).bit_count() > least


@dataclass(frozen=True)
class SemanticMutation:
    grammar: Grammar
    backend: Backend
    threads: int

    def mutants(
        self, tree: Tokens, cases: Window, work: int, penalty: float, rng: np.random.Generator
    ) -> list[Tokens]:
        """Return trees that do better on these cases: by one replacement, and by several.

        `work` is about how many words the evaluator may count, and `penalty` is a node's.
        """
        inputs = np.arange(len(cases.leaves) - 2) + FIRST_INPUT
        if len(inputs) > MOST_INPUTS:
            inputs = rng.choice(inputs, MOST_INPUTS, replace=False)
        leaves = (TRUE, *inputs.tolist())
        count = min(max(work // (len(leaves) ** 2 * cases.words), 1), MOST_NODES)
        spans, goals = self._goals(tree, cases, count, rng)
        if not len(spans):
            return []
        found = list(self._replacements(tree, spans, goals, leaves, penalty * cases.cared))
        together = _independent(found)
        groups = [together[: len(together) >> x] for x in range(len(together).bit_length() - 1)]
        mutants = (_replaced(tree, group) for group in [*groups, *([each] for each in found)])
        return [
            each
            for each in mutants
            if _is_within_limits(each, self.grammar, np.empty(len(each), np.int32))
        ]

    def _goals(
        self, tree: Tokens, cases: Window, count: int, rng: np.random.Generator
    ) -> tuple[Indices, Window]:
        """Pick subtrees that are to blame for some error, and say what each should be.

        Each gets two outputs, for the cases where it is false now, and where it is true.
        """
        nodes = rng.permutation(len(tree))[: NODES_TRIED * count]
        spans, variants = np.empty((len(nodes), 2), np.intp), empty_trees(3 * len(nodes), len(tree))
        _force_nodes(tree, nodes, np.array([FALSE, TRUE], np.uint16), spans, variants)
        outputs = self.backend.outputs(pack(variants, self.threads), cases)
        if_false, if_true, now = outputs.reshape(len(nodes), 3, -1).swapaxes(0, 1)
        care, desired = (if_false ^ if_true) & cases.care, if_false ^ cases.targets
        chosen = np.flatnonzero(((now ^ desired) & care).any(axis=1))[:count]
        now, care = now[chosen, None], care[chosen, None]
        care = np.hstack([care & ~now, care & now]).reshape(-1, cases.words)
        return spans[chosen], cases._replace(targets=desired[chosen].repeat(2, axis=0), care=care)

    def _replacements(
        self, tree: Tokens, spans: Indices, goals: Window, leaves: tuple[int, ...], penalty: float
    ) -> Iterator[Replacement]:
        pairs = len(leaves) * (len(leaves) + 1) // 2
        programs = _conjunctions(leaves, 2 << (len(spans) - 1).bit_length())
        programs = programs.part(slice(2 * len(spans) * pairs))
        errors = self.backend.errors(programs, goals).reshape(-1, 2, pairs)
        ones = np.bitwise_count(goals.targets & goals.care).sum(axis=1, dtype=int).reshape(-1, 2)
        best = np.zeros((len(spans), SHORTLIST, 11), np.int64)
        share(
            lambda tickets: _shortlist(tickets, errors, ones, len(leaves), best),
            self.threads,
            len(spans) * pairs * NANOSECONDS_PER_PAIR,
        )
        library = library_of(tuple(x for x in self.grammar.primitives.tolist() if x < FIRST_INPUT))
        growth = library.sizes + (library.uses - 1) * np.diff(spans)
        mended = best[:, :, 7:11].sum(axis=2, keepdims=True) - best[:, :, 3:] @ library.tables
        gains = np.where(best[:, :, :1], mended - (penalty + 1e-3) * growth[:, None], 0)
        # A smaller gain is what any rule would find by luck, and would lead to learning by heart.
        cared = np.bitwise_count(goals.care).reshape(len(spans), -1).sum(axis=1)
        least = LEAST_SIGNIFICANCE * np.sqrt(cared) / 2
        reaches = goals.care[::2, :REACH_WORDS] | goals.care[1::2, :REACH_WORDS]
        for at, (start, stop) in enumerate(spans.tolist()):
            pair, which = divmod(int(gains[at].argmax()), len(library.sizes))
            if (gain := gains[at, pair, which]) > least[at]:
                x, y = (leaves[each] for each in best[at, pair, 1:3])
                parts = {SUBTREE: tree[start:stop].tolist(), X: [x], Y: [y]}
                tokens = [t for each in library.expressions[which] for t in parts.get(each, [each])]
                yield Replacement(gain, start, stop, tokens, int.from_bytes(reaches[at].tobytes()))


def _independent(replacements: list[Replacement]) -> list[Replacement]:
    """Choose some that can be made together, from the greatest gain for each case down."""
    chosen: list[Replacement] = []
    for each in sorted(replacements, key=lambda x: -x.gain / (1 + x.reach.bit_count())):
        if not any(map(each.conflicts_with, chosen)):
            chosen.append(each)
    return chosen


def _replaced(tree: Tokens, replacements: list[Replacement]) -> Tokens:
    tokens = tree.tolist()
    for each in sorted(replacements, key=lambda each: -each.start):
        tokens[each.start : each.stop] = each.tokens
    return np.array(tokens, np.uint16)


@compiled
def _is_within_limits(tree: Tokens, grammar: Grammar, stack: NDArray[np.int32]) -> bool:
    return len(tree) <= grammar.max_nodes and depth(tree, stack) <= grammar.max_depth


@compiled
def _force_nodes(tree: Tokens, nodes: Indices, truths: Tokens, spans: Indices, into: Trees) -> None:
    """Write three trees for each node: with it false, with it true, and its own subtree."""
    for at, node in enumerate(nodes):
        start, stop = spans[at, 0], spans[at, 1] = subtree_start(tree, node), node + 1
        for kind in range(3):
            donor = truths[kind : kind + 1] if kind < 2 else tree[start:stop]
            cut = (start, stop) if kind < 2 else (0, len(tree))
            into.sizes[3 * at + kind] = splice(into.tokens[3 * at + kind], tree, cut, donor)


@compiled
def _shortlist(tickets: Tickets, errors: Counts, ones: Counts, leaves: int, best: Counts) -> None:
    """Keep each node's pairs of inputs on which the best of all functions would do best.

    A row of `best` is that merit, x, y, and what an output of true would add to the errors in each
    of the eight cells of a `Library` table.
    """
    for node in claimed(tickets, len(best), 1):
        kept, weakest = best[node], 0
        for x in range(1, leaves):
            for y in range(1, x + 1):
                if_false = _cells(errors[node, 0], ones[node, 0], x, y)
                cells = if_false + _cells(errors[node, 1], ones[node, 1], x, y)
                merit = 1
                for cell in cells:
                    merit += abs(cell)
                if merit > kept[weakest, 0]:
                    kept[weakest, 0], kept[weakest, 1], kept[weakest, 2] = merit, x, y
                    for at in range(8):
                        kept[weakest, 3 + at] = cells[at]
                    for row in range(len(kept)):
                        weakest = row if kept[row, 0] < kept[weakest, 0] else weakest


@inlined
def _cells(errors: Counts, ones: int, x: int, y: int) -> tuple[int, int, int, int]:
    """Return false cases less true ones, for each value of 2 * x + y. Leaf 0 is always true."""
    row = x * (x + 1) // 2
    everywhere, both = errors[0] - ones, errors[np.uintp(row + y)] - ones
    with_x, with_y = errors[np.uintp(row)] - ones, errors[np.uintp(y * (y + 1) // 2)] - ones
    return everywhere - with_x - with_y + both, with_y - both, with_x - both, both
