"""`--method circuit`: check what is asked for, and make a model of the smallest circuit found."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError, warn
from gpu_gp.methods.base import Method, Reserve
from gpu_gp.methods.circuit.arithmetic import MOST_NUMBER_BITS
from gpu_gp.methods.circuit.library import Library
from gpu_gp.methods.circuit.search import CircuitSearch
from gpu_gp.methods.circuit.settings import DEFAULT_STOPS, CircuitSettings
from gpu_gp.methods.circuit.specification import UNBOUNDED
from gpu_gp.methods.circuit.starts import Starts
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.models.user_programs import forest_for
from gpu_gp.native.machine import usable_cores
from gpu_gp.native.streams import generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import leaves_of, to_bits
from gpu_gp.problems.distance import Tolerance
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.vocabulary import spell
from gpu_gp.programs.wiring import Wiring
from gpu_gp.records import Record
from gpu_gp.scores.bits import score
from gpu_gp.scores.evaluation import Solution
from gpu_gp.wording import counted

SECONDS_PER_GATE = 6e-5  # to write the front as netlists, and to prove them


@dataclass(frozen=True)
class CircuitMethod(Method[CircuitSettings, Netlist]):
    tolerance: Tolerance | None = None

    name = "circuit"

    @classmethod
    def is_default_for(cls, problem: BooleanProblem, given: Record) -> bool:
        """Leave to tree GP a table that contradicts itself, and gates that only it may combine."""
        library = Library.of(CircuitSettings.picked(given))
        return library.is_understood and not any(problem.unavoidable_errors)

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        if not isinstance(problem, BooleanProblem):
            raise InputError(f"a circuit needs bits, and {problem.name} is a {problem.task}")
        if any(problem.unavoidable_errors):
            raise InputError("some rows contradict others, so no circuit is right on them all")
        defaults: Record = {} if "functions" in given else {"gates": "xaig"}
        defaults["population"] = max(2, usable_cores())
        settings = CircuitSettings(**defaults | given)
        start = None if start_from is None else [Netlist.of(forest_for(problem, start_from))]
        method = cls(problem, preset, settings, start, DEFAULT_STOPS)
        library = Library.of(settings)
        if settings.functions and not method._any_start(problem, library):
            names = ", ".join(settings.functions)
            how = "cannot express" if library.is_understood else "need false and true to start on"
            advice = "add not, or use nand" if library.is_monotone else "add more gates"
            raise InputError(f"the gates {names} {how} this function; {advice}")
        if settings.max_error is None:
            return method
        return replace(
            method, tolerance=Tolerance(settings.max_error, method._significance(problem))
        )

    def _any_start(self, problem: BooleanProblem, library: Library) -> bool:
        return library.is_complete or any(self._starts(problem, library).first(generator(0)))

    def _exact(self, problem: BooleanProblem) -> Netlist:
        """Return some circuit that is right."""
        library = Library.of(CircuitSettings())
        circuit = next(Starts(problem, library, None, False).first(generator(0)))
        return library.netlist(circuit, problem.inputs, problem.outputs)

    def _significance(self, problem: BooleanProblem) -> tuple[int, ...]:
        """Order the outputs from the least significant: by a bus's indices, or else by behaviour.

        Of the two ends, the right one makes the number change less when one input changes.
        """
        count, inputs = len(problem.outputs), len(problem.inputs)
        if count > MOST_NUMBER_BITS or (problem.cases.care != problem.cases.care[0]).any():
            raise InputError(
                f"max_error needs at most {MOST_NUMBER_BITS} outputs, with the same don't-cares"
            )
        buses = [re.fullmatch(r"(.*)\[(\d+)\]", name) for name in problem.outputs]
        if all(buses) and len({x[1] for x in buses if x}) == 1:
            return tuple(np.argsort([int(x[2]) for x in buses if x]).tolist())
        rng, netlist = generator(0), self._exact(problem)
        cases = rng.random((4096, inputs)) < 0.5
        neighbours = cases ^ (np.arange(inputs) == rng.integers(inputs, size=(len(cases), 1)))
        a, b = (
            np.array(netlist.values(list(leaves_of(x)), range(count))) for x in (cases, neighbours)
        )
        changes = to_bits(a, len(cases)).astype(np.int64) - to_bits(b, len(cases))
        # The outputs may run either way, and a carry may stand at either end.
        orders = [tuple(range(count)), tuple(reversed(range(count)))]
        orders += [(*x[at:], *x[:at]) for x in orders for at in (1, -1)]
        return min(orders, key=lambda x: np.abs(2.0 ** np.arange(count) @ changes[list(x)]).sum())

    def _starts(self, problem: BooleanProblem, library: Library) -> Starts:
        given = self.start_from[0] if self.start_from else None
        if given and any(
            wrong := [x.errors for x in score(given, problem, NumpyBackend(), self.tolerance)]
        ):
            warn("start_from is wrong on some cases, so only its right outputs are used")
            wiring = Wiring(problem.inputs)
            choices = (wiring.copy(x, wiring.inputs) for x in (given, self._exact(problem)))
            roots = [pair[bool(x)] for x, *pair in zip(wrong, *choices, strict=True)]
            given = wiring.netlist(problem.outputs, roots)
        return Starts(problem, library, given, self.settings.max_depth is not None)

    def summary(self) -> str:
        settings = self.settings
        gates = f"{settings.gates} gates" if settings.gates else ", ".join(settings.functions or ())
        text = f"{counted(settings.population or 0, 'circuit')} of {gates}"
        if self.tolerance:
            names = (spell(self.problem.outputs[at]) for at in reversed(self.tolerance.bits))
            text += f"; the number {' '.join(names)} may be off by {self.tolerance.max_error:,}"
        return text

    def resolved(self) -> dict[str, Any]:
        start = {"start_from": str(self.start_from[0])} if self.start_from else {}
        return start | vars(self.settings)

    def reserve(self, training: Any) -> Reserve:
        return Reserve(0, 0.01, SECONDS_PER_GATE)

    def search(
        self, training: BooleanProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, Netlist]:
        settings, library = self.settings, Library.of(self.settings)
        depth = UNBOUNDED if settings.max_depth is None else settings.max_depth
        starts, count = self._starts(training, library), settings.population or 1
        return CircuitSearch(training, library, starts, count, depth, self.tolerance, threads, seed)

    def solution(self, training: Any, found: list[Netlist], seconds: float) -> Solution:
        library, limit = Library.of(self.settings), self.settings.max_depth
        if is_too_deep := limit is not None and found[0].depth > limit:
            warn(
                f"no circuit within max_depth was found; the shallowest has {found[0].depth} levels"
            )
        model = BooleanModel(found[0], tolerance=self.tolerance, front=tuple(found))
        areas = list(map(library.area_of, found)) if self.settings.areas else None
        return Solution(model, areas=areas, is_out_of_bounds=is_too_deep)


METHOD = CircuitMethod
