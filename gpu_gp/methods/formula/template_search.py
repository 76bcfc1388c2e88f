"""The search for a template's holes, or for one law with constants for each group.

Each round makes the template linear in one hole around the best formula so far, and runs a formula
search for that hole on one group's rows. What it finds is put into the template, where all the
numbers are fitted together. Early rounds are short, since their linearisation is poor.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import NO_STATISTICS, Finalist, Generation
from gpu_gp.engine.stored import Stored, require
from gpu_gp.errors import InputError
from gpu_gp.fitting.groups import Groups
from gpu_gp.fitting.parameters import bounds_for
from gpu_gp.methods.formula.candidates import Candidate, Front
from gpu_gp.methods.formula.filling import Filled, Filler, Filling
from gpu_gp.methods.formula.schedule import TURN
from gpu_gp.methods.formula.search import FormulaSearch, FormulaState
from gpu_gp.methods.formula.settings import Knowledge
from gpu_gp.methods.formula.template import Template
from gpu_gp.problems.features import Cells
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

TURNS = 1, 1, 6, 2, 12, 6, 24  # of each hole's rounds; the last four repeat
SMALLER_TRIED, HOPEFUL, FEWEST_ROWS = 4, 30.0, 3  # beside a round's choice; in nats
MOST_PRUNED, MOST_FREED_NODES = 10, 50  # the first counts numbers


class TemplateState(NamedTuple):
    front: tuple[Filled, ...]
    pilot: Filled  # of this round; it need not keep the constraints
    best: Filled  # the next round's pilot
    round: int
    age: int  # of the round, in generations
    inner: FormulaState | None


class HoleSearch(FormulaSearch):
    watched = 0  # nobody sees its front before its first turn is over


def template_of(knowledge: Knowledge, problem: NumericProblem) -> Template:
    if knowledge.template:
        return Template.read(knowledge.template, problem.vocabulary)
    return Template.open(problem.vocabulary, Groups.of(problem, knowledge.group).input)


@dataclass
class TemplateSearch:
    outer: FormulaSearch  # only scores
    _inner: tuple[int, FormulaSearch | None] | None = None  # with its round

    form = "template search 1"

    @cached_property
    def filler(self) -> Filler:
        problem, settings, scorer = self.outer.problem, self.outer.settings, self.outer.scorer
        template, groups = template_of(settings, problem), Groups.of(problem, settings.group)
        bounds = bounds_for(template.names, problem, settings.bounds)
        return Filler(template, groups.among(scorer.samples.features), bounds, scorer)

    @cached_property
    def _is_linear(self) -> bool:
        """Whether the first linearisation is exact, so that one round will do."""
        template = self.filler.template
        if template.names or len(template.holes) > 1 or self.filler.groups.labels:
            return False
        return bool(
            template.holes and template.form(((template.first_number,),), 1).linear_among([0])
        )

    def start(self) -> Generation[TemplateState]:
        filler = self.filler
        first = filler.scored(filler.first(self.outer.rng(0)))
        state = self._admitting(TemplateState((), first, first, 0, 0, None), [filler.pruned(first)])
        return self._advance(state)

    def step(self, previous: Generation[TemplateState], number: int) -> Generation[TemplateState]:
        return self._advance(previous.search_state)

    def finish(self, last: Generation[TemplateState]) -> list[list[Finalist]]:
        state, filler = last.search_state, self.filler
        with overtime(0.6):
            state = self._with_found(state) if state.inner and state.age % TURN else state
            front = sorted(state.front, key=lambda each: each.candidate.score)
            if not front:
                raise InputError("no formula was found that keeps both the template and the limits")
            (filling, best, _), others = front[0], []
            if filling.holes and len(best.tree) <= MOST_FREED_NODES:
                # A round number may only be making up for one in another hole.
                others.append(filler.pruned(filler.scored(filler.rewritten(filling, True))))
            fits = [filler.fitted(x.filling, best.noise, is_last=True) for x in (front[0], *others)]
        allowed = [each for each in fits if each.is_allowed] or front[:1]
        front[0] = min(allowed, key=lambda each: (each.candidate.score, len(each.candidate.tree)))
        objective, found = filler.scorer.samples.whole, []
        for each in map(filler.tidied, front):
            (tree, _, _, noise, *_), form = each.candidate, filler.whole(each.filling)
            found.append(Finalist(tree, objective.of_tree(tree), each.candidate.score, noise, form))
        return [found]

    def _advance(self, state: TemplateState) -> Generation[TemplateState]:
        search, evaluations, statistics = self._search(state), 1, NO_STATISTICS
        is_over = True
        if search:
            found = search.advance(state.inner, state.age) if state.inner else search.start()
            evaluations, statistics = found.evaluations, found.statistics
            state = state._replace(inner=found.search_state, age=state.age + 1)
            lap = state.round // len(self.filler.template.holes)
            turns = TURNS[lap if lap < len(TURNS) else lap % 4 - 4]
            is_over = found.is_done or (state.age >= TURN * turns and not self._is_linear)
            state = self._with_found(state) if is_over or state.age % (2 * TURN) == 0 else state
        # An exact formula ends the search once another round has not shortened it.
        gain = state.pilot.candidate.score - state.best.candidate.score
        is_settled = is_over and (self._is_linear or gain < 1)
        if is_over:
            state = TemplateState(state.front, state.best, state.best, state.round + 1, 0, None)
        choice = min(state.front or [state.best], key=lambda each: each.candidate.score).candidate
        is_done = not self.filler.template.holes or (
            is_settled and choice.is_exact and bool(state.front)
        )
        forest = self.outer.forest(choice.tree)
        return Generation(
            state, evaluations, forest, choice.loss, statistics, choice.score, is_done
        )

    def _search(self, state: TemplateState) -> FormulaSearch | None:
        """Return the round's search, unless the template gives its hole no say."""
        if not self._inner or self._inner[0] != state.round:
            self._inner = (
                state.round,
                self._new_search(state) if self.filler.template.holes else None,
            )
        return self._inner[1]

    def _new_search(self, state: TemplateState) -> FormulaSearch | None:
        filler, outer = self.filler, self.outer
        lap, hole = divmod(state.round, len(filler.template.holes))
        by_size = np.argsort([-len(rows) for rows in filler.groups.rows], kind="stable")
        group = int(by_size[lap % len(by_size)])
        targets, weights = filler.working_targets(state.pilot, hole, group)
        features = filler.scorer.samples.features[:, filler.groups.rows[group]]
        columns = np.array(
            [compute(x, features, len(targets)) for x in filler.template.arguments[hole]]
        )
        is_sound = (np.abs([targets, weights, *columns]) < 1e100).all(axis=0) & (weights > 0)
        if is_sound.sum() < FEWEST_ROWS:
            return None
        weights = weights[is_sound] / weights[is_sound].max()
        problem = NumericProblem(
            name=outer.problem.name,
            description="",
            inputs=tuple(f"x{at}" for at in range(len(columns))),
            outputs=("hole",),
            target="hole",
            cells=tuple(map(Cells, columns[:, is_sound])),
            answers=targets[is_sound],
            weights=np.maximum(weights, 1e-200),
            macros=outer.problem.macros,
        )
        unset: Record = dict.fromkeys(set(Knowledge.names()) - {"costs", "max_nesting"})
        settings = replace(outer.settings, **unset, loss=problem.checked_loss(None), noise="auto")
        seed = int(outer.rng(state.round + 1).integers(2**62))
        return HoleSearch(problem, 0, settings, None, outer.backend, outer.threads, seed)

    def _with_found(self, state: TemplateState) -> TemplateState:
        """Try the hole's best formula in the template, and a few of the smaller ones."""
        assert state.inner
        filler, front, found = self.filler, state.inner.front, list[Filled]()
        hole, noise = state.round % len(filler.template.holes), state.pilot.candidate.noise
        smaller = [each for each in front if len(each.tree) < len(front.choice.tree)]
        others = smaller[:: -(len(smaller) // SMALLER_TRIED + 1)]
        lowest = min((each.candidate.score for each in state.front), default=np.inf)
        for each in [front.choice, *others]:
            filling = filler.with_hole(state.pilot.filling, hole, each.tree)
            if filling and not (found and is_overdue()):
                found.append(filled := filler.fitted(filling, noise))
                is_small = filling.values.shape[1] <= len(filler.bounds) + MOST_PRUNED
                if is_small and filled.candidate.score < lowest + HOPEFUL:
                    found.append(filled := filler.pruned(filled))
                    lowest = min(lowest, filled.candidate.score) if filled.is_allowed else lowest
        return self._admitting(state, found)

    def _admitting(self, state: TemplateState, found: list[Filled]) -> TemplateState:
        new = [each for each in found if each.is_allowed]
        known = {id(each.candidate): each for each in (*state.front, *new)}
        front = Front(each.candidate for each in state.front).admitting(x.candidate for x in new)
        best = min([state.best, *found], key=lambda each: each.candidate.score)
        return state._replace(front=tuple(known[id(each)] for each in front), best=best)

    def stored(self, state: TemplateState) -> Record:
        def record(filled: Filled) -> Record:
            holes = [str(self.filler.template.tree(each)) for each in filled.filling.holes]
            scores = list(filled.candidate[1:])
            return {
                "holes": holes,
                "values": filled.filling.values,
                "scores": scores,
                "is_allowed": filled.is_allowed,
            }

        return {
            "fillings": list(map(record, (state.pilot, state.best, *state.front))),
            "round": state.round,
            "age": state.age,
            "inner": state.inner and self.outer.stored(state.inner),
        }

    def restored(self, stored: Stored) -> TemplateState:
        filler = self.filler

        def filled(part: Stored) -> Filled:
            holes = tuple(Tree.read(each, filler.template.symbols).tokens for each in part["holes"])
            filling = Filling(
                holes, part.array("values", np.float64, len(filler.groups.rows), None)
            )
            require(len(holes) == len(filler.template.holes))
            return Filled(
                filling, Candidate(filler.whole(filling).tree, *part["scores"]), part["is_allowed"]
            )

        pilot, best, *front = map(filled, stored.parts("fillings"))
        state = TemplateState(tuple(front), pilot, best, stored["round"], stored["age"], None)
        if not (stored["inner"] and (search := self._search(state))):
            return state
        inner = replace(stored.part("inner"), vocabulary=search.problem.vocabulary)
        return state._replace(inner=search.restored(inner))
