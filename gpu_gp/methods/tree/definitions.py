"""Automatically defined functions (Koza, 1994): each tree evolves with functions of its own.

A function may call those before it. Before scoring, every call is replaced by its body's entries.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpu_gp.engine.loop import Generation
from gpu_gp.engine.stored import Stored, padded, require, unpadded
from gpu_gp.methods.tree.breeding import NEW, Children, breed, half_and_half
from gpu_gp.methods.tree.fixed import FixedSearch
from gpu_gp.methods.tree.numeric import NumericSearch
from gpu_gp.methods.tree.search import TreeSearch
from gpu_gp.models.model import Genomes
from gpu_gp.native.streams import draw_key
from gpu_gp.operators.grammar import Grammar
from gpu_gp.operators.population import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.operators.types import repair_trees
from gpu_gp.primitives import OPERANDS
from gpu_gp.programs.numeric import expand_macros, inline, pack_numeric
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.parsing import ARGUMENTS
from gpu_gp.programs.tokens import ARITIES, FIRST_INPUT, FIRST_LEAF, Trees, joined
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.programs.vocabulary import Macro, Vocabulary
from gpu_gp.programs.wiring import Wiring
from gpu_gp.records import Record

MOST_BODY_NODES, MOST_BODY_DEPTH = 31, 4
MOST_UNFOLDED_NODES = 2**17  # of a formula
MAIN_SHARE = 0.7  # of the pairs of parents, whose main trees vary and whose functions do not


class WithDefinitions(TreeSearch[Any]):
    """A population's `bodies` hold each function's tree, whose inputs are its arguments."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        arities = enumerate(self.settings.adfs or ())
        known: Vocabulary = self.problem.vocabulary
        return known.knowing([Macro(f"adf{at}", "", arity, ()) for at, arity in arities])

    @cached_property
    def calls(self) -> list[int]:
        return [
            self.vocabulary.functions[f"adf{at}"] for at in range(len(self.settings.adfs or ()))
        ]

    @cached_property
    def grammar(self) -> Grammar:
        return self._grammar(self.calls, None)

    @cached_property
    def body_grammars(self) -> list[Grammar]:
        limits = {"max_nodes": MOST_BODY_NODES, "max_depth": MOST_BODY_DEPTH}
        grammars = (self._grammar(self.calls[:at], ARITIES[x]) for at, x in enumerate(self.calls))
        return [each._replace(**limits, flags=each.flags[:0]) for each in grammars]  # type: ignore[arg-type]

    def _grammar(self, calls: list[int], arguments: int | None) -> Grammar:
        plain = Grammar.of(self.settings, self.problem)
        tokens = calls + plain.primitives.tolist()
        if arguments:
            tokens = [x for x in tokens if x < FIRST_INPUT]
            tokens += range(FIRST_INPUT, FIRST_INPUT + arguments)
        count = plain.function_count + len(calls)
        return plain._replace(primitives=np.array(tokens, np.uint16), function_count=count)

    def first_trees(self, count: int, rng: np.random.Generator) -> Children:
        bodies = []
        for grammar in self.body_grammars:
            tokens, sizes = half_and_half(grammar, self.settings, count, rng, self.threads)
            trees = Trees(tokens.astype(self.vocabulary.token_type), sizes)
            bodies.append(self._repaired(trees, grammar, rng))
        return super().first_trees(count, rng)._replace(bodies=tuple(bodies))

    def _repaired(self, trees: Trees, grammar: Grammar, rng: np.random.Generator) -> Trees:
        if self.vocabulary.is_numeric:
            repair_trees(trees, grammar, rng)
        return trees

    def varied(
        self, population: Population, parents: Indices, count: int, rng: np.random.Generator
    ) -> Children:
        """Vary one branch of each pair of parents, and copy their others."""
        shares = [MAIN_SHARE, *[(1 - MAIN_SHARE) / len(self.calls)] * len(self.calls)]
        chosen = rng.choice(len(shares), len(parents) // 2, p=shares).repeat(2)
        branches, twins = [], parents.copy()
        pairs = zip(
            [population.trees, *population.bodies], [self.grammar, *self.body_grammars], strict=True
        )
        for branch, (trees, grammar) in enumerate(pairs):
            places = parents.copy()
            if len(rows := np.flatnonzero(chosen == branch)):
                plan = grammar, self.variation, draw_key(rng), self.threads
                bred = breed(trees, parents[rows], len(rows), *plan)
                twins[rows[bred.twins != parents[rows]]] = NEW
                places[rows] = len(population) + np.arange(len(rows))
                trees = joined(trees, self._repaired(bred.trees, grammar, rng))
            branches.append(trees.only(places[:count]))
        return Children.packing(branches[0], twins[:count])._replace(bodies=tuple(branches[1:]))

    def packed(self, trees: Trees, bodies: Sequence[Trees]) -> Programs:
        """Pack the trees with their calls replaced. One that grows too long is left out."""
        plain = replace(self.vocabulary, macros=())
        packing = partial(pack_numeric, vocabulary=plain) if plain.is_numeric else pack
        programs = packing(trees, threads=self.threads)
        for token, body in reversed(list(zip(self.calls, bodies, strict=True))):
            programs = inline(programs, token, packing(body, threads=self.threads))
        return expand_macros(programs, self.problem.vocabulary)

    def new_programs(self, children: Children) -> Programs:
        trees = children.trees._replace(sizes=children.trees.sizes * (children.twins == NEW))
        return self.packed(trees, children.bodies)

    def program(self, population: Population, row: int) -> Forest | None:
        """Return an individual without its calls: as a netlist, or as a formula if that fits."""
        bodies = [tuple(each.row(row).tolist()) for each in population.bodies]
        own = self.problem.vocabulary.macros
        defined = zip(self.vocabulary.macros[len(own) :], bodies, strict=True)
        macros = (*own, *(macro._replace(body=body) for macro, body in defined))
        tree = Tree(population[row].tokens, replace(self.vocabulary, macros=macros))
        if not self.vocabulary.is_numeric:
            wiring = Wiring(self.problem.inputs)
            root = tree.expand(
                lambda x: wiring.leaves[x - FIRST_LEAF], lambda x, y: wiring.gate(x, *y)
            )
            return wiring.netlist(self.problem.outputs, [root])
        if tree.expand(lambda _: 1, lambda _, sizes: 1 + sum(sizes)) > MOST_UNFOLDED_NODES:
            return None
        return self.forest(Tree(tree.expanded_tokens(), self.problem.vocabulary))

    def finish(self, last: Generation[Any]) -> list[Any]:
        """Return the best program, with the text of its functions if it is still alive."""
        population = self.population_in(last.search_state)
        for row in np.flatnonzero(population.losses == population.losses.min()).tolist():
            if self.program(population, row) == last.best:
                return [(last.best, Genomes("definitions", (self._text(population, row),)))]
        return [(last.best, None)]

    def _text(self, population: Population, row: int) -> str:
        encodings = ARGUMENTS.encodings if self.vocabulary.is_numeric else ()
        names, lines = Vocabulary(OPERANDS, encodings, self.vocabulary.macros), []
        for at, (token, body) in enumerate(zip(self.calls, population.bodies, strict=True)):
            tree = Tree(tuple(body.row(row).tolist()), names)
            lines.append(f"adf{at}({', '.join(OPERANDS[: ARITIES[token]])}) = {tree}")
        return "\n".join([*lines, str(population[row])])

    def stored_population(self, population: Population) -> Record:
        bodies = [{"tokens": unpadded(*each), "sizes": each.sizes} for each in population.bodies]
        return super().stored_population(population) | {"bodies": bodies}

    def restored_population(self, stored: Stored) -> Population:
        table, own = stored.table.copy(), self.calls
        table[own] = own
        population, bodies = super().restored_population(replace(stored, table=table)), []
        table[FIRST_INPUT : FIRST_INPUT + 3] = range(FIRST_INPUT, FIRST_INPUT + 3)
        for part, grammar in zip(
            replace(stored, table=table).parts("bodies"), self.body_grammars, strict=True
        ):
            sizes = part.array("sizes", np.int32, len(population), least=1, most=MOST_BODY_NODES)
            require(np.isin(tokens := part.postfix("tokens", sizes), grammar.primitives).all())
            bodies.append(Trees(padded(tokens, sizes), sizes))
        return replace(population, bodies=tuple(bodies))


class DefiningOnBits(WithDefinitions, FixedSearch):
    form = "population of circuits with functions 1"


class DefiningOnNumbers(WithDefinitions, NumericSearch):
    form = "population of trees with functions 1"
