"""Steady-state tournaments of four programs, called fights, in batches that share no program."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.linear.genome import (
    FORM_BITS,
    REGISTER_BITS,
    SIZES,
    LinearPopulation,
    form_of,
    lower,
)
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move, prefetch
from gpu_gp.native.streams import Stream, below, new_stream, restart
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.programs.listing import FORMS
from gpu_gp.programs.packed import Programs

Groups = NDArray[np.intp]  # (fights, 4): rows of the population
FIGHTS_PER_TICKET = 128
NANOSECONDS_PER_FIGHT = 300
CHANGE, INSERT, REMOVE = range(3)
MOST_TRIES = 20


class Machine(NamedTuple):
    """The register machine's instruction set and limits, in the form that compiled code takes."""

    forms: NDArray[np.intp]  # to draw from: each instruction is as likely, whatever its forms
    inputs: int
    registers: int
    max_size: int
    max_nodes: int

    @classmethod
    def of(cls, settings: LinearSettings, inputs: int) -> "Machine":
        names = settings.instructions
        by_name = ([at for at, form in enumerate(FORMS) if form.name == name] for name in names)
        forms = np.sort(np.concatenate([(each * 2)[:2] for each in by_name]))
        registers = inputs + 1 + settings.spare_registers
        return cls(forms, inputs, registers, settings.max_size, settings.max_nodes)

    def buffer(self) -> NDArray[np.int64]:
        return np.empty((2, self.registers + 2), np.int64)


@compiled
def draw_programs(population: LinearPopulation, machine: Machine, key: int, stream: Stream) -> None:
    """Fill each row with random instructions, up to a size that is drawn uniformly."""
    for row in range(len(population.counts)):
        restart(stream, key, row)
        limit = 1 + below(stream, machine.max_size)
        while True:
            word = _instruction(stream, machine)
            if population.sizes[row] + SIZES[form_of(word)] > limit:
                break
            population.code[row, population.counts[row]] = word
            population.counts[row] += 1
            population.sizes[row] += SIZES[form_of(word)]


@compiled
def lower_all(
    population: LinearPopulation, machine: Machine, buffer: NDArray[np.int64], programs: Programs
) -> None:
    """Pack every program of a population."""
    for row in range(len(population.counts)):
        _lower_row(population, row, machine, buffer, programs)


def breed_winners(
    population: LinearPopulation,
    groups: Groups,
    machine: Machine,
    key: int,
    mutants: LinearPopulation,
    programs: Programs,
    threads: int,
) -> None:
    """Rank each group, and write and pack mutants of its best two as two rows of `mutants`."""
    plan = population, groups, machine, key, mutants, programs
    share(
        lambda tickets: _breed_winners(tickets, *plan, new_stream(), machine.buffer()),
        threads,
        len(groups) * NANOSECONDS_PER_FIGHT,
    )


@compiled
def _breed_winners(
    tickets: Tickets,
    population: LinearPopulation,
    groups: Groups,
    machine: Machine,
    key: int,
    mutants: LinearPopulation,
    programs: Programs,
    stream: Stream,
    buffer: NDArray[np.int64],
) -> None:
    for fight in claimed(tickets, len(groups), FIGHTS_PER_TICKET):
        group = groups[fight]
        for row in groups[min(fight + 2, len(groups) - 1)]:
            prefetch(population.code[row], False)
        for at in range(1, 4):
            while at and _beats(population, group[at], population, group[at - 1]):
                group[at], group[at - 1] = group[at - 1], group[at]
                at -= 1
        restart(stream, key, fight)
        for rank in range(2):
            _copy(population, group[rank], mutants, 2 * fight + rank)
            _mutate(stream, mutants, 2 * fight + rank, machine)
            _lower_row(mutants, 2 * fight + rank, machine, buffer, programs)


@compiled
def replace_losers(population: LinearPopulation, groups: Groups, mutants: LinearPopulation) -> None:
    """Let the best's mutant replace the third, and the second's the worst, if it is better."""
    for fight in range(len(groups)):
        for rank in range(2):
            if _beats(mutants, 2 * fight + rank, population, groups[fight, 2 + rank]):
                _copy(mutants, 2 * fight + rank, population, groups[fight, 2 + rank])


@inlined
def _beats(these: LinearPopulation, this: int, those: LinearPopulation, that: int) -> bool:
    loss, rival = these.losses[this], those.losses[that]
    return bool(loss < rival or (loss == rival and these.sizes[this] < those.sizes[that]))


@inlined
def _copy(source: LinearPopulation, row: int, target: LinearPopulation, into: int) -> None:
    move(target.code[into], 0, source.code[row], 0, source.counts[row])
    target.counts[into], target.sizes[into] = source.counts[row], source.sizes[row]
    target.losses[into] = source.losses[row]


@inlined
def _lower_row(
    population: LinearPopulation,
    row: int,
    machine: Machine,
    buffer: NDArray[np.int64],
    programs: Programs,
) -> None:
    code = population.code[row][: population.counts[row]]
    entries = programs.entries[row]
    programs.lengths[row] = lower(code, machine.inputs, machine.max_nodes, buffer, entries)


@inlined
def _instruction(stream: Stream, machine: Machine) -> np.uint32:
    word = machine.forms[below(stream, len(machine.forms))]
    for place in range(3):
        word |= below(stream, machine.registers) << FORM_BITS + REGISTER_BITS * place
    return np.uint32(word)


@inlined
def _mutate(stream: Stream, population: LinearPopulation, row: int, machine: Machine) -> None:
    """Change, insert or remove an instruction. A mutation that cannot apply is drawn again."""
    code, count = population.code[row], population.counts[row]
    for _ in range(MOST_TRIES):
        kind = below(stream, 3) if count else INSERT
        adds, drops, word = kind != REMOVE, kind != INSERT, _instruction(stream, machine)
        at = below(stream, count + 1 - drops)
        growth = adds * SIZES[form_of(word)] - drops * SIZES[form_of(code[at])]
        size = population.sizes[row] + growth
        if size <= machine.max_size:
            move(code, at + adds, code, at + drops, count - at - drops)
            code[at] = word if adds else code[at]
            population.counts[row], population.sizes[row] = count + adds - drops, size
            return
