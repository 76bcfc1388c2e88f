"""Make chromosomes: at random, and from parents by Ferreira's operators."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, new_stream, restart, uniform
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.karva import CONSTANTS_PER_GENE, QUESTION, Chromosomes
from gpu_gp.programs.tokens import ARITIES, FIRST_INPUT, FIRST_LEAF
from gpu_gp.programs.vocabulary import Vocabulary

LONGEST_TRANSPOSON = 3
Genes = NDArray[np.uint16]  # (genes, head + tail + digits): one chromosome
Gene = NDArray[np.uint16]


class Genetics(NamedTuple):
    """The settings of the same names, in one type so that compiled code takes them quickly."""

    head_length: float
    tail_length: float
    function_count: float
    function_rate: float
    min_constant: float
    max_constant: float
    whole_constants: float
    mutation_rate: float
    constant_mutation_rate: float
    is_transposition_rate: float
    ris_transposition_rate: float
    gene_transposition_rate: float
    dc_transposition_rate: float
    one_point_rate: float
    two_point_rate: float
    gene_recombination_rate: float


class Breeder:
    """Makes the chromosomes of a run, all of one shape and over one set of symbols."""

    def __init__(self, settings: GepSettings, vocabulary: Vocabulary) -> None:
        chosen = sorted(vocabulary.functions[name] for name in settings.function_names)
        functions = [token for token in chosen if token < FIRST_LEAF]
        leaves = range(FIRST_INPUT, FIRST_INPUT + len(vocabulary.features))
        question = [QUESTION] if settings.constants else []
        self.symbols = np.array([*chosen, *leaves, *question], np.uint16)
        tail = settings.head_length * (max(ARITIES[token] for token in functions) - 1) + 1
        rate = settings.function_rate
        derived: dict[str, float] = {"tail_length": tail, "function_count": len(functions)}
        derived |= {"function_rate": len(functions) / len(self.symbols) if rate is None else rate}
        known = vars(settings) | derived
        self.genetics = Genetics(*(float(known[name]) for name in Genetics._fields))
        self.settings, self.length = settings, settings.head_length + tail
        self.width = self.length + (tail if settings.constants else 0)

    def first(self, key: int, count: int | None = None) -> Chromosomes:
        """Make random chromosomes, by mutating every symbol and constant of blank ones."""
        shape = (count or self.settings.population, self.settings.genes)
        constants = np.zeros((*shape, CONSTANTS_PER_GENE if self.settings.constants else 0))
        blank = Chromosomes(np.zeros((*shape, self.width), np.uint16), constants, self.length)
        others = Genetics._fields[Genetics._fields.index("is_transposition_rate") :]
        rates = dict.fromkeys(others, 0.0) | {"mutation_rate": 1.0, "constant_mutation_rate": 1.0}
        return self._varied(blank, self.genetics._replace(**rates), key)

    def children(self, parents: Chromosomes, picks: NDArray[np.intp], key: int) -> Chromosomes:
        """Copy the picked parents and vary all but the first. Consecutive ones mate."""
        genes, constants = parents.genes.take(picks, axis=0), parents.constants.take(picks, axis=0)
        self._varied(Chromosomes(genes[1:], constants[1:], self.length), self.genetics, key)
        return Chromosomes(genes, constants, self.length)

    def _varied(self, these: Chromosomes, genetics: Genetics, key: int) -> Chromosomes:
        _vary(these.genes, these.constants, self.symbols, genetics, key, new_stream())
        return these


@compiled
def _vary(
    genes: Genes, constants: Numbers, symbols: Gene, genetics: Genetics, key: int, stream: Stream
) -> None:
    for row in range(len(genes)):
        restart(stream, key, row)
        _mutate(stream, genes[row], constants[row], symbols, genetics)
        _transpose(stream, genes[row], constants[row], genetics)
        if row % 2:
            _recombine(stream, genes[row - 1 : row + 1], constants[row - 1 : row + 1], genetics)


@inlined
def _mutate(
    stream: Stream, genes: Genes, constants: Numbers, symbols: Gene, genetics: Genetics
) -> None:
    head, functions = int(genetics.head_length), int(genetics.function_count)
    low, span = genetics.min_constant, genetics.max_constant - genetics.min_constant
    for at in range(len(genes)):
        for place in range(genes.shape[1]):
            if uniform(stream) < genetics.mutation_rate:
                if place >= head + genetics.tail_length:
                    genes[at, place] = below(stream, CONSTANTS_PER_GENE)
                elif place < head and uniform(stream) < genetics.function_rate:
                    genes[at, place] = symbols[below(stream, functions)]
                else:
                    genes[at, place] = symbols[functions + below(stream, len(symbols) - functions)]
        for place in range(constants.shape[1]):
            if uniform(stream) < genetics.constant_mutation_rate:
                drawn = uniform(stream) * (span + genetics.whole_constants)
                drawn = np.floor(drawn) if genetics.whole_constants else drawn
                constants[at, place] = low + drawn


@inlined
def _transpose(stream: Stream, genes: Genes, constants: Numbers, genetics: Genetics) -> None:
    """Apply IS, root, gene and Dc transposition, each at its own rate."""
    head, count = int(genetics.head_length), len(genes)
    length = head + int(genetics.tail_length)
    if head > 1 and uniform(stream) < genetics.is_transposition_rate:
        source = genes[below(stream, count)][below(stream, length) : length]
        _insert(stream, source, genes[below(stream, count)][1 + below(stream, head - 1) : head])
    if uniform(stream) < genetics.ris_transposition_rate:
        gene, start = genes[below(stream, count)], below(stream, head)
        while start < head and gene[start] >= FIRST_LEAF:
            start += 1
        if start < head:
            _insert(stream, gene[start:length], gene[:head])
    if count > 1 and uniform(stream) < genetics.gene_transposition_rate:
        for at in range(1 + below(stream, count - 1), 0, -1):
            _swap(genes[at], genes[at - 1])
            _swap(constants[at], constants[at - 1])
    digits = genes.shape[1] - length
    if digits and uniform(stream) < genetics.dc_transposition_rate:
        domain = genes[below(stream, count)][length:]
        _insert(stream, domain[below(stream, digits) :], domain[below(stream, digits) :])


@inlined
def _insert(stream: Stream, source: Gene, target: Gene) -> None:
    """Put the first few of `source` in front of `target`, whose end falls off. They may overlap."""
    count = min(1 + below(stream, LONGEST_TRANSPOSON), len(source), len(target))
    copied = source[0], source[min(1, count - 1)], source[count - 1]
    move(target, count, target, 0, len(target) - count)
    for at in range(count):
        target[at] = copied[at]


@inlined
def _recombine(stream: Stream, pair: Genes, constants: Numbers, genetics: Genetics) -> None:
    """Apply one-point, two-point and gene recombination, each at its own rate."""
    count, width = pair.shape[1:]
    for kind in range(3):
        rates = genetics.one_point_rate, genetics.two_point_rate, genetics.gene_recombination_rate
        if uniform(stream) < rates[kind]:
            one, other = 1 + below(stream, count * width - 1), count * width
            if kind == 1:
                other = 1 + below(stream, count * width - 1)
            elif kind == 2:
                one = below(stream, count) * width
                other = one + width
            _exchange(pair, constants, min(one, other), max(one, other))


@inlined
def _exchange(pair: Genes, constants: Numbers, start: int, stop: int) -> None:
    """Swap a stretch of two chromosomes. A gene's constants go with its last digit."""
    width = pair.shape[2]
    for at in range(start // width, -(-stop // width)):
        first, last = max(start - at * width, 0), min(stop - at * width, width)
        _swap(pair[0, at][first:last], pair[1, at][first:last])
        if last == width:
            _swap(constants[0, at], constants[1, at])


@inlined
def _swap(one: NDArray[Any], other: NDArray[Any]) -> None:
    for at in range(len(one)):
        one[at], other[at] = other[at], one[at]
