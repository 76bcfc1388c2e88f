"""Chromosomes of gene expression programming: the trees that they express, and their text."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.primitives import ADD, FIRST_OPERATIONS, FUNCTIONS, MUL
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.tokens import (
    ARITIES,
    FIRST_LEAF,
    FIRST_NUMBER,
    MOST_NODES,
    Tokens,
    Trees,
    arity,
    number_token,
    to_token,
)
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import QUOTED, Vocabulary, quote

QUESTION = FIRST_NUMBER - 1  # the symbol that stands for a constant
CONSTANTS_PER_GENE = 10
UNLINKED = -1
LETTERS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "?": "?"}
LETTERS |= {"log": "L", "exp": "E", "log10": "K", "exp10": "~", "sin": "S", "cos": "C", "sqrt": "Q"}
LETTERS |= {"and": "A", "or": "O", "not": "N", "if": "I", "xor": "X"}
_NAMES = {letter: name for name, letter in LETTERS.items()}
_SYMBOL = re.compile(rf'(?:is|missing)\((?:{QUOTED}|[^)"])*+\)|{QUOTED}|[A-Za-z_]\w*+(?:\(\))?|\?')
_DOTTED = re.compile(
    rf"(?P<symbols>(?:{_SYMBOL.pattern})(?:\.(?:{_SYMBOL.pattern}))++)(?:\.(?P<digits>[0-9]+))?(?!\S)"
)
_COMPACT = re.compile(r"(?P<symbols>[-+*/~?A-Za-z]+[?a-z])(?P<digits>[0-9]*)(?!\S)")


class Chromosomes(NamedTuple):
    genes: NDArray[np.uint16]  # (count, genes, length + digits): tokens, then the Dc domain
    constants: NDArray[np.float64]  # (count, genes, CONSTANTS_PER_GENE, or 0 with no Dc)
    length: int  # of a head and its tail

    def only(self, row: int) -> "Chromosomes":
        one = slice(row, row + 1)
        return Chromosomes(self.genes[one].copy(), self.constants[one].copy(), self.length)


class Expressed(NamedTuple):
    trees: Trees
    ends: NDArray[np.int32]  # (count, genes + 1): gene j lies from ends[j] to ends[j + 1]
    digits: NDArray[np.uint8]  # like the tokens: which of its gene's constants a number is


class Chromosome(NamedTuple):
    """One chromosome, with how its genes are joined."""

    strand: Chromosomes
    linking: int
    weights: tuple[float, ...] = ()  # if any: an intercept, then each gene's in a sum

    def tree(self, vocabulary: Vocabulary) -> Tree:
        """Express the chromosome as a tree."""
        linking = UNLINKED if self.weights else self.linking
        trees, ends, _ = express(self.strand, linking, vocabulary.token_type)
        row = tokens = trees.row(0).tolist()
        if self.weights:
            tokens = [number_token(self.weights[0])]
            for weight, start, stop in zip(self.weights[1:], ends[0], ends[0, 1:], strict=False):
                term = number_token(weight), *row[start:stop], MUL, ADD
                tokens += term if weight else ()
        return Tree(tuple(tokens), vocabulary)


def express(chromosomes: Chromosomes, linking: int, token_type: str) -> Expressed:
    """Express each chromosome, linking its genes from left to right unless they are UNLINKED."""
    count, genes, _ = chromosomes.genes.shape
    shape = count, genes * (chromosomes.length + 1)
    trees = Trees(np.empty(shape, token_type), np.empty(count, np.int32))
    found = Expressed(trees, np.zeros((count, genes + 1), np.int32), np.empty(shape, np.uint8))
    buffer = np.empty((2, chromosomes.length), np.intp)
    _express_all(*chromosomes, linking, *trees, *found[1:], buffer)
    return found


@compiled
def _express_all(
    genes: NDArray[np.uint16],
    constants: NDArray[np.float64],
    length: int,
    linking: int,
    tokens: Tokens,
    sizes: NDArray[np.int32],
    ends: NDArray[np.int32],
    digits: NDArray[np.uint8],
    buffer: NDArray[np.intp],
) -> None:
    for row in range(len(genes)):
        size = 0
        for at in range(genes.shape[1]):
            into, its_digits = tokens[row][size:], digits[row][size:]
            size += _express(genes[row, at], constants[row, at], length, into, its_digits, buffer)
            if linking != UNLINKED and at and at % (arity(linking) - 1) == 0:
                tokens[row, size] = linking
                size += 1
            ends[row, at + 1] = size
        sizes[row] = size


@inlined
def _express(
    gene: NDArray[np.uint16],
    constants: NDArray[np.float64],
    length: int,
    tokens: Tokens,
    digits: NDArray[np.uint8],
    buffer: NDArray[np.intp],
) -> int:
    """Reorder a gene's coding region from breadth-first to postfix, and return its size."""
    links, stack = buffer[0], buffer[1]  # a function's first child, or a question mark's digit
    node, size, asked = 0, 1, 0
    while node < size:
        if gene[node] == QUESTION:
            links[node] = gene[length + asked]
            asked += 1
        else:
            links[node] = size
            size += arity(gene[node])
        node += 1
    stack[0], waiting = 0, 1
    for at in range(size - 1, -1, -1):
        waiting -= 1
        node = stack[waiting]
        tokens[at] = gene[node]
        if gene[node] == QUESTION:
            tokens[at], digits[at] = to_token(constants[links[node]]), links[node]
        for child in range(arity(gene[node])):
            stack[waiting] = links[node] + child
            waiting += 1
    return size


def default_linking(vocabulary: Vocabulary) -> str:
    return "add" if vocabulary.is_numeric else "or"


def _symbols(vocabulary: Vocabulary) -> dict[str, int]:
    """Return the token of each symbol.

    An input keeps its bare name if a function took that name after release 0.1.0. The function is
    then written with brackets, as `tan()`.
    """
    known = vocabulary.tokens | ({"?": QUESTION} if vocabulary.is_numeric else {})
    for name in (FUNCTIONS.keys() - FIRST_OPERATIONS) & set(vocabulary.inputs):
        if known.get(name, FUNCTIONS[name]) == FUNCTIONS[name]:  # and not a user's own
            known |= {f"{name}()": known.pop(name)} if name in known else {}
            known |= {x.replace(quote(name), name, 1): at for x, at in vocabulary.leaves.items()}
    return known


def write_chromosome(chromosome: Chromosome, vocabulary: Vocabulary) -> str:
    """Write Karva notation: a line for each gene, with its Dc digits and then its constants.

    Each symbol is a letter if all have one. Otherwise they are names, with dots between.
    """
    (genes,), (constants,), length = chromosome.strand
    marked = {token: x for x, token in _symbols(vocabulary).items() if x == "?" or x.endswith("()")}
    names = [
        [marked.get(token) or vocabulary.spelling(token) for token in gene[:length]]
        for gene in genes.tolist()
    ]
    is_compact = all(x in LETTERS or re.fullmatch("[a-z]", x) for gene in names for x in gene)
    lines, domains = [], genes[:, length:].tolist()
    for symbols, digits, own in zip(names, domains, constants.tolist(), strict=True):
        fields = [LETTERS.get(name, name) for name in symbols] if is_compact else symbols
        fields = [*fields, "".join(map(str, digits))] if digits else fields
        line = ("" if is_compact else ".").join(fields)
        lines.append(f"{line}  {' '.join(map(number_text, own))}".rstrip())
    linking = vocabulary.spelling(chromosome.linking)
    if chromosome.weights:
        lines.append(f"weights {' '.join(map(number_text, chromosome.weights))}")
    elif linking != default_linking(vocabulary) or len(lines) == 1:
        lines.append(f"linking {linking}")
    return "\n".join(lines)


def is_chromosome(text: str) -> bool:
    """Say whether text looks like a chromosome, if it is no ordinary program."""
    first, *others = text.strip().splitlines() or [""]
    found = _DOTTED.match(first) or _COMPACT.match(first)
    return bool(found and (others or found["digits"] or first[0] in "+*/~" or "." in found[0]))


def read_chromosome(text: str, vocabulary: Vocabulary) -> Chromosome:
    """Read what `write_chromosome` wrote."""
    if len(text) > MOST_NODES:
        raise InputError(f"a chromosome can have at most {MOST_NODES:,} characters")
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    word, _, rest = lines[-1].partition(" ")
    joint = word if word in ("linking", "weights") and len(lines) > 1 else None
    parsed = [_gene(line, vocabulary) for line in (lines[:-1] if joint else lines)]
    genes, constants, lengths = zip(*parsed, strict=True)
    if len({*map(len, genes)}) > 1 or len({*lengths}) > 1:
        raise InputError("a chromosome's genes must all be equally long")
    strand = Chromosomes(np.array([genes], np.uint16), np.array([constants], float), lengths[0])
    name = rest.strip() if joint == "linking" else default_linking(vocabulary)
    weights = _numbers(rest) if joint == "weights" else ()
    if joint == "weights" and (len(weights) != len(genes) + 1 or not vocabulary.is_numeric):
        raise InputError("weights are for numbers: an intercept, and then one for each gene")
    return Chromosome(strand, linking_token(name, len(genes), vocabulary), weights)


def linking_token(name: str, genes: int, vocabulary: Vocabulary) -> int:
    """Return the token of a linking function, if it can join this many genes."""
    known = vocabulary.functions
    usable = {x: token for x, token in known.items() if token < FIRST_LEAF and ARITIES[token] > 1}
    if name not in usable:
        raise unknown("linking function", name, usable)
    if (genes - 1) % (ARITIES[usable[name]] - 1):
        raise InputError(f"{name} links an odd number of genes, not {genes}")
    return usable[name]


def _gene(line: str, vocabulary: Vocabulary) -> tuple[list[int], tuple[float, ...], int]:
    """Read a gene's line as its tokens and Dc digits, its constants, and its number of tokens."""
    if found := _DOTTED.match(line):
        names = _SYMBOL.findall(found["symbols"])
    elif found := _COMPACT.match(line):
        names = [_NAMES.get(letter, letter) for letter in found["symbols"]]
    else:
        raise InputError(f"{brief(line)} is no gene in Karva notation")
    known = _symbols(vocabulary)
    if strays := [name for name in names if name not in known]:
        raise unknown("symbol", strays[0], known)
    tokens, digits = [known[name] for name in names], list(map(int, found["digits"] or ""))
    constants, size = _numbers(line[found.end() :]), 1
    if len(constants) != (CONSTANTS_PER_GENE if digits else 0):
        raise InputError(f"the gene {brief(line)} needs Dc digits and ten constants, or neither")
    for at, token in enumerate(tokens):
        size += ARITIES[min(token, FIRST_LEAF)] if at < size else 0
    if size > len(tokens) or tokens[:size].count(QUESTION) > len(digits):
        raise InputError(f"the gene {brief(line)} has too short a tail, or too few Dc digits")
    return tokens + digits, constants, len(tokens)


def _numbers(text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if all(map(math.isfinite, numbers := tuple(map(float, text.split())))):
            return numbers
    raise InputError(f"{brief(text.strip())} should be finite numbers, with spaces between")
