"""The search for a small circuit: epochs that each heat a few circuits and cool them again.

Each epoch is twice as long as the last, up to a length that grows with the circuit. The first ones
halve the starts until the best are left. In later ones a circuit from a new start may join.
"""

__lazy_modules__ = ["gpu_gp.problems.proof"]

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue, seconds_left
from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.stored import Stored, require
from gpu_gp.errors import warn
from gpu_gp.methods.circuit.annealing import work_of_move
from gpu_gp.methods.circuit.balancing import balanced
from gpu_gp.methods.circuit.chain import Chain, Scored, annealed, bounded, in_blocks
from gpu_gp.methods.circuit.graph import UNAVAILABLE, UNIT, Circuit
from gpu_gp.methods.circuit.library import Library
from gpu_gp.methods.circuit.specification import UNBOUNDED, Specification
from gpu_gp.methods.circuit.starts import Starts
from gpu_gp.native.compiler import clock
from gpu_gp.native.intrinsics import BLOCK_WORDS
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.native.threads import in_parallel
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, Words, to_bits
from gpu_gp.problems.distance import Tolerance
from gpu_gp.problems.proof import Prover, provers
from gpu_gp.programs.netlist import Netlist
from gpu_gp.records import Record

MOST_WORK, MOST_SWEEPS = 9e7, 100  # of a circuit in a generation; a sweep is a move for each gate
FIRST_LENGTH, LENGTH_PER_GATE = 2, 4  # of an epoch, in generations
HEAT, COOL, HOT, COLD = 17.0, 0.6, 1.6, 0.25  # a temperature is HEAT over the root of the gates
SELECTING = 0.7  # the share of an epoch after which the best circuit takes the others' places
FRONT_PERIOD = 16  # one generation in so many lowers the depth of circuits on the front
LARGEST_START, LARGEST_ON_FRONT = 1.6, 2  # times the best circuit's cost
WIDE_WORDS, MOST_COUNTEREXAMPLE_WORDS, MOST_DIAGRAM_NODES = 128, 128, 2**19
LEAST_REACH = 1e-4
STRETCH = 2.5  # with less time left than this many epochs would take, one epoch takes it all


class State(NamedTuple):
    chains: list[Chain]
    front: list[Scored]  # the best first, and then ever shallower and larger
    counterexamples: Words  # that proofs have found, as columns of `Specification.cases`
    length: int = FIRST_LENGTH  # of this epoch
    progress: float = 0.0  # through it, from 0 to 1
    epoch: int = 0
    is_timed: bool = False  # it ends with the run's time


@dataclass
class CircuitSearch:
    problem: BooleanProblem
    library: Library
    starts: Starts
    population: int
    max_depth: int
    tolerance: Tolerance | None
    threads: int
    seed: int
    _pace: float = 0.0  # the seconds that a generation takes
    _shown: tuple[Scored, Netlist] | None = field(default=None, repr=False)

    form = "annealed circuits 1"

    def start(self) -> Generation[State]:
        rng, found = generator(self.seed, 0), []
        for circuit in self.starts.first(rng):
            found.append(self._scored(circuit))
            if is_overdue():
                break
        found += self._balanced(min(found, key=lambda each: each.cost))
        distinct = {each.circuit.gates.tobytes(): each for each in found}.values()
        ranked = sorted(distinct, key=lambda each: each.rank(self.max_depth))
        most = LARGEST_START * ranked[0].cost + 40 * UNIT
        chains = [Chain.at(each, self._cases) for each in ranked if each.cost <= most]
        state = State(chains, self._front(ranked), self._cases[:, :0])
        is_stuck = bool(self.problem.wide) and not self._can_prove(ranked[0], rng)
        if is_stuck:
            warn("this function's decision diagram is too large, so no change could be proved")
        return self._generation(state, len(found))._replace(is_done=is_stuck)

    def step(self, previous: Generation[State], number: int) -> Generation[State]:
        state, rng, began = previous.search_state, generator(self.seed, number), clock()
        if number % FRONT_PERIOD == 0:
            return self._generation(*self._flattened(state, rng))
        if state.progress >= 1:
            state = self._next_epoch(state, rng)
        jobs = [
            (x, self.max_depth, self._temperature(state, at)) for at, x in enumerate(state.chains)
        ]
        state, chains, moves = self._annealed(state, jobs, rng)
        seconds, left, step = clock() - began, seconds_left(), 1 / state.length
        self._pace += (seconds - self._pace) / (8 if self._pace else 1)
        if state.is_timed or (1 - state.progress) * state.length * self._pace > left:
            step = max((1 - state.progress) * seconds / max(left, seconds), step / 2 / STRETCH)
        if state.progress > SELECTING and number % 4 == 1 and len(chains) <= self.population:
            chains = [min(chains, key=lambda each: each.latest.rank(self.max_depth))] * len(chains)
        return self._generation(
            state._replace(chains=chains, progress=state.progress + step), moves
        )

    def finish(self, last: Generation[State]) -> list[Netlist]:
        """Return the front, the chosen circuit first."""
        return [self._netlist(each.circuit) for each in last.search_state.front]

    def _temperature(self, state: State, chain: int) -> float:
        """Cool geometrically. Some functions need heat and others swell in it, so chains differ."""
        gates = max(len(state.front[0].circuit.gates), 16)
        first = HEAT / math.sqrt(gates) * (HOT if chain % 2 else COOL)
        if self.population == 1 or len(state.chains) > self.population:
            first = HEAT / math.sqrt(gates)
        first = max(first, 1.5 * COLD)
        return float(first * (COLD / first) ** min(state.progress, 1))

    def _next_epoch(self, state: State, rng: np.random.Generator) -> State:
        best = state.front[0]
        gates, chains = len(best.circuit.gates), [x._replace(latest=x.best) for x in state.chains]
        chains.sort(key=lambda each: each.best.rank(self.max_depth))
        if best.rank(self.max_depth)[:2] < chains[0].best.rank(self.max_depth)[:2]:
            chains.insert(0, chains[0]._replace(latest=best, best=best))
        for each in self._balanced(best):
            chains.insert(1, Chain.at(each, self._cases))
        count = max(self.population, -(-len(state.chains) // 2))
        chains = (chains * count)[:count]
        longest = max(FIRST_LENGTH, LENGTH_PER_GATE * gates)
        if state.length >= longest / 2:  # long enough for a newcomer to catch up
            for at in range(state.epoch % 2 + (count > 2), count, 1 + (count < 3)):
                if circuit := self.starts.another(rng, gates):
                    chains[at] = Chain.at(self._scored(circuit), self._cases)
        length = min(2 * state.length, longest)
        is_timed = STRETCH * length * self._pace > seconds_left()
        return State(
            chains, state.front, state.counterexamples, length, 0, state.epoch + 1, is_timed
        )

    def _balanced(self, start: Scored) -> list[Scored]:
        """Rewrite a circuit that is too deep for as long as that helps. Return it, if it did."""
        found = [start]
        while found[-1].depth > self.max_depth and not is_overdue():
            netlist = balanced(self._netlist(found[-1].circuit), self.max_depth)
            circuit = self.library.circuit(netlist)
            if not circuit or (scored := self._scored(circuit)).depth >= found[-1].depth:
                break
            found.append(scored)
        return found[1:][-1:]

    def _flattened(self, state: State, rng: np.random.Generator) -> tuple[State, int]:
        """Anneal some circuits of the front under a depth a little below their own."""
        jobs = []
        for at in rng.integers(len(state.front), size=self.population).tolist():
            start = state.front[at if rng.random() < 0.6 else -1]
            depth = min(start.depth - 1 - start.depth // 8, self.max_depth)
            jobs.append((state.chains[0]._replace(latest=start, best=start), max(depth, 0), COLD))
        state, _, moves = self._annealed(state, jobs, rng)
        return state, moves

    def _annealed(
        self, state: State, jobs: list[tuple[Chain, int, float]], rng: np.random.Generator
    ) -> tuple[State, list[Chain], int]:
        """Anneal chains, each with a depth and a temperature, and update the front."""
        cases = self._cases
        if state.counterexamples.size:
            cases = in_blocks(np.hstack([cases, state.counterexamples]))
        gates = len(state.front[0].circuit.gates)
        work = min(MOST_WORK, MOST_SWEEPS * gates * work_of_move(gates, BLOCK_WORDS))

        def run(job: tuple[tuple[Chain, int, float], int]) -> tuple[Chain, int]:
            (chain, depth, temperature), key = job
            spec, share = self._specification(cases, depth), chain.reach * (not is_overdue())
            return annealed(chain, spec, self.library.costs, work * share, temperature, key)

        results = in_parallel(run, [(job, draw_key(rng)) for job in jobs], self.threads)
        chains = [chain for chain, _ in results]
        for at, (before, _, _) in enumerate(jobs if self.problem.wide else ()):
            state, chains[at] = self._confirmed(state, before, chains[at], rng)
        found = [each for chain in chains for each in (chain.best, chain.latest)]
        state = state._replace(front=self._front(state.front + found))
        return state, chains, sum(moves for _, moves in results)

    def _specification(self, cases: Words, depth: int) -> Specification:
        return Specification(cases, cases, len(self.problem.outputs), bool(self.tolerance), depth)

    def _confirmed(
        self, state: State, before: Chain, chain: Chain, rng: np.random.Generator
    ) -> tuple[State, Chain]:
        """Keep a chain's moves if a proof bears them out. Else keep the counterexamples."""
        is_new = chain.best[1:] != before.best[1:]
        for circuit, _, _ in [chain.latest, chain.best][: 1 + is_new]:
            values = self._netlist(circuit).values
            proofs = [x for each in self._provers for x in each.check(values, 64, rng)]
            if not all(each.proved for each in proofs):
                columns = [self._answered(x.counterexamples) for x in proofs if x.counterexamples]
                known = np.hstack([*columns[:4], state.counterexamples])
                known = known[:, :MOST_COUNTEREXAMPLE_WORDS]
                chain = before._replace(reach=max(before.reach / 2, LEAST_REACH))
                return state._replace(counterexamples=known), chain
        return state, chain._replace(reach=min(1.0, 1.5 * chain.reach))

    def _answered(self, cases: Cases) -> Words:
        assert self.problem.wide
        outputs = range(len(self.problem.outputs))
        return bounded(self.problem.wide.answer(cases.leaves, cases.size, outputs), self.tolerance)

    def _can_prove(self, start: Scored, rng: np.random.Generator) -> bool:
        values = self._netlist(start.circuit).values
        return all(x.proved for each in self._provers for x in each.check(values, 1, rng))

    @cached_property
    def _provers(self) -> "list[Prover]":
        if not (wide := self.problem.wide):
            return []
        return provers(wide, len(self.problem.outputs), self.tolerance, MOST_DIAGRAM_NODES)

    @cached_property
    def _cases(self) -> Words:
        """The cases in a random order, so that a few words of them refute most wrong guesses."""
        cases, rng = self.problem.cases, generator(0)
        counting = np.flatnonzero(to_bits(np.bitwise_or.reduce(cases.care), cases.size))
        chosen = rng.permutation(counting if counting.size else cases.size)
        words = WIDE_WORDS if self.problem.wide else -(-len(chosen) // 64)
        return in_blocks(bounded(cases.take(np.resize(chosen, 64 * words)), self.tolerance))

    def _scored(self, circuit: Circuit) -> Scored:
        """Measure a circuit that has its outputs in the problem's order."""
        if self.tolerance:
            circuit = circuit._replace(outputs=circuit.outputs[list(self.tolerance.bits)])
        return self._measured(circuit)

    def _measured(self, circuit: Circuit) -> Scored:
        chain = Chain.at(Scored(circuit, 0, 0), self._cases)
        spec = self._specification(self._cases, UNBOUNDED)
        return annealed(chain, spec, self.library.costs, 0, 0.0, 0)[0].latest

    def _front(self, found: list[Scored]) -> list[Scored]:
        best, *others = sorted(found, key=lambda each: each.rank(self.max_depth))
        front = [best]
        for each in others:
            if each.depth < front[-1].depth and each.cost <= LARGEST_ON_FRONT * best.cost:
                front.append(each)
        return front

    def _netlist(self, circuit: Circuit) -> Netlist:
        if self.tolerance:
            circuit = circuit._replace(outputs=circuit.outputs[np.argsort(self.tolerance.bits)])
        return self.library.netlist(circuit, self.problem.inputs, self.problem.outputs)

    def _generation(self, state: State, moves: int) -> Generation[State]:
        best = state.front[0]
        if not self._shown or self._shown[0] is not best:
            self._shown = best, self._netlist(best.circuit)
        sizes = [len(each.latest.circuit.gates) for each in state.chains]
        statistics = Statistics(0, 0, 0, 0, 0, sum(sizes) / len(sizes))
        cost = best.cost / UNIT + UNAVAILABLE * max(0, best.depth - self.max_depth)
        is_done = not len(best.circuit.gates)
        return Generation(state, moves, self._shown[1], 0, statistics, cost, is_done)

    def stored(self, state: State) -> Record:
        chains = [
            each._asdict() | {x: getattr(each, x).circuit._asdict() for x in ("latest", "best")}
            for each in state.chains
        ]
        front = [each.circuit._asdict() for each in state.front]
        return state._asdict() | {"chains": chains, "front": front}

    def restored(self, stored: Stored) -> State:
        rows, chains = len(self._cases), []
        for each in stored.parts("chains"):
            sample = each.array("sample", np.uint64, rows, None)
            require(sample.size and sample.shape == in_blocks(sample).shape)
            latest, best = (self._restored(each.part(name)) for name in ("latest", "best"))
            chains.append(Chain(latest, best, sample, float(each["batch"]), float(each["reach"])))
        front = list(map(self._restored, stored.parts("front")))
        require(chains and front and stored["length"] >= 1)
        found = stored.array("counterexamples", np.uint64, rows, None)
        return State(chains, front, found, *(stored[name] for name in State._fields[3:]))

    def _restored(self, stored: Stored) -> Scored:
        gates, first = stored.array("gates", np.uint32, None, 4), 1 + len(self.problem.inputs)
        ends = 2 * (first + np.arange(len(gates) + 1))
        outputs = stored.array("outputs", np.uint32, len(self.problem.outputs), most=ends[-1] - 1)
        require((gates[:, 1:] < ends[:-1, None]).all() and (gates[:, 0] < 16).all())
        require((self.library.costs.areas[gates[:, 0]] < UNAVAILABLE).all())
        require(not gates[gates[:, 0] & 3 < 2, 3].any())
        require(np.isin(ends[:-1], np.append(gates[:, 1:], outputs) & ~np.uint32(1)).all())
        return self._measured(Circuit(gates, outputs))
