"""Strongly typed GP (Montana, 1995): growing, crossing and mutating trees of a user's own types."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.operators.grammar import Grammar, GrammarTree
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.programs.vocabulary import Signatures


@dataclass(frozen=True)
class TypedOperators:
    signatures: Signatures
    grammar: Grammar

    @cached_property
    def _choices(self) -> dict[Hashable, list[tuple[int, float]]]:
        """For each type, its primitives, each with the least depth of a tree under it."""
        tokens, least, before = self.grammar.primitives.tolist(), dict[Hashable, float](), None
        while least != before:
            before, choices = dict(least), dict[Hashable, list[tuple[int, float]]]()
            for token in tokens:
                takes, gives = self.signatures.of(token)
                depth = max((1 + least.get(each, inf) for each in takes), default=0)
                least[gives] = min(least.get(gives, inf), depth)
                choices.setdefault(gives, []).append((token, depth))
        if least.get(self.signatures.result, inf) > self.grammar.max_depth:
            raise InputError(f"no tree of these primitives gives a {brief(self.signatures.result)}")
        return choices

    def grown(
        self, kind: Hashable, depth: int, is_full: bool, rng: np.random.Generator
    ) -> list[int]:
        """Grow a tree of a type. It passes the depth only if the type has no tree within it."""
        choices = self._choices[kind]
        room = max(depth, min(needed for _, needed in choices))
        fitting = [(token, needed) for token, needed in choices if needed <= room]
        fitting = [each for each in fitting if each[1] or not is_full] or fitting
        token, _ = fitting[rng.integers(len(fitting))]
        takes = self.signatures.of(token)[0]
        return [*(x for each in takes for x in self.grown(each, depth - 1, is_full, rng)), token]

    def _type_of(self, tree: Tree, node: int) -> Hashable:
        return self.signatures.of(tree.tokens[node])[1]

    def crossover(self, one: Tree, other: Tree, rng: np.random.Generator) -> tuple[Tree, Tree]:
        """Swap a random subtree with a random one of the same type."""
        kind = self._type_of(one, node := int(rng.integers(len(one))))
        if not (fitting := [at for at in range(len(other)) if self._type_of(other, at) == kind]):
            return one, other
        partner = fitting[rng.integers(len(fitting))]
        return one.replace(node, other.subtree(partner)), other.replace(partner, one.subtree(node))

    def mutation(self, tree: GrammarTree, rng: np.random.Generator) -> Tree:
        """Replace a random subtree with a new one of its type."""
        kind = self._type_of(tree, node := int(rng.integers(len(tree))))
        tokens = self.grown(kind, self.grammar.max_mutation_depth, False, rng)
        return tree.replace(node, replace(tree, tokens=tuple(tokens)))


def type_fault(tree: Tree, signatures: Signatures) -> str | None:
    """Say where a tree breaks its problem's types, if it does."""
    faults = []

    def checked(token: int, operands: Sequence[Hashable] = ()) -> Hashable:
        takes, gives = signatures.of(token)
        if tuple(operands) != takes:
            faults.append(f"gives {tree.vocabulary.spelling(token)!r} an argument of a wrong type")
        return gives

    if fold(tree.tokens, checked, checked) != signatures.result:
        faults.append(f"does not give a {brief(signatures.result)}")
    return next(iter(faults), None)
