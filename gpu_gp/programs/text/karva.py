"""Karva notation: a line for each gene, with its Dc digits and then its constants."""

import math
import re

import numpy as np

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.primitives import FIRST_OPERATIONS, FUNCTIONS
from gpu_gp.programs.karva import CONSTANTS_PER_GENE, QUESTION, Chromosome, Chromosomes
from gpu_gp.programs.text.infix import number_text
from gpu_gp.programs.tokens import ARITIES, FIRST_LEAF, MOST_NODES
from gpu_gp.programs.vocabulary import QUOTED, Vocabulary, quote

LETTERS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "?": "?"}
LETTERS |= {"log": "L", "exp": "E", "log10": "K", "exp10": "~", "sin": "S", "cos": "C", "sqrt": "Q"}
LETTERS |= {"and": "A", "or": "O", "not": "N", "if": "I", "xor": "X"}
_NAMES = {letter: name for name, letter in LETTERS.items()}
_SYMBOL = re.compile(rf'(?:is|missing)\((?:{QUOTED}|[^)"])*+\)|{QUOTED}|[A-Za-z_]\w*+(?:\(\))?|\?')
_DOTTED = re.compile(
    rf"(?P<symbols>(?:{_SYMBOL.pattern})(?:\.(?:{_SYMBOL.pattern}))++)(?:\.(?P<digits>[0-9]+))?(?!\S)"
)
_COMPACT = re.compile(r"(?P<symbols>[-+*/~?A-Za-z]+[?a-z])(?P<digits>[0-9]*)(?!\S)")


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
    """A letter for each symbol if all have one; else their names, with dots between."""
    (genes,), (constants,), length = chromosome.strand
    marked = {token: x for x, token in _symbols(vocabulary).items() if x == "?" or x.endswith("()")}
    names = [
        [marked.get(token) or vocabulary.spelling(token) for token in gene[:length]]
        for gene in genes.tolist()
    ]
    is_compact = all(x in LETTERS or re.fullmatch("[a-z]", x) for gene in names for x in gene)
    lines = []
    for symbols, digits, own in zip(
        names, genes[:, length:].tolist(), constants.tolist(), strict=True
    ):
        fields = [LETTERS.get(name, name) for name in symbols] if is_compact else symbols
        fields = [*fields, "".join(map(str, digits))] if digits else fields
        line = ("" if is_compact else ".").join(fields)
        lines.append(f"{line}  {' '.join(map(number_text, own))}".rstrip())
    if chromosome.weights:
        lines.append(f"weights {' '.join(map(number_text, chromosome.weights))}")
    elif (linking := vocabulary.spelling(chromosome.linking)) != default_linking(vocabulary) or len(
        lines
    ) == 1:
        lines.append(f"linking {linking}")
    return "\n".join(lines)


def is_chromosome(text: str) -> bool:
    """By its looks, for text that is no ordinary program."""
    first, *others = text.strip().splitlines() or [""]
    found = _DOTTED.match(first) or _COMPACT.match(first)
    return bool(found and (others or found["digits"] or first[0] in "+*/~" or "." in found[0]))


def read_chromosome(text: str, vocabulary: Vocabulary) -> Chromosome:
    if len(text) > MOST_NODES:
        raise InputError(f"a chromosome can have at most {MOST_NODES:,} characters")
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    word, _, rest = lines[-1].partition(" ")
    is_joint = word in ("linking", "weights") and len(lines) > 1
    genes, constants, lengths = zip(
        *(_gene(x, vocabulary) for x in lines[: len(lines) - is_joint]), strict=True
    )
    if len({*map(len, genes)}) > 1 or len({*lengths}) > 1:
        raise InputError("a chromosome's genes must all be equally long")
    strand = Chromosomes(
        np.array([genes], np.uint16), np.array([constants], np.float64), lengths[0]
    )
    name = rest.strip() if is_joint and word == "linking" else default_linking(vocabulary)
    weights = _numbers(rest) if is_joint and word == "weights" else ()
    if (
        is_joint
        and word == "weights"
        and (len(weights) != len(genes) + 1 or not vocabulary.is_numeric)
    ):
        raise InputError("weights are for numbers: an intercept, and then one for each gene")
    return Chromosome(strand, linking_token(name, len(genes), vocabulary), weights)


def linking_token(name: str, genes: int, vocabulary: Vocabulary) -> int:
    usable = {
        x: token
        for x, token in vocabulary.functions.items()
        if token < FIRST_LEAF and ARITIES[token] > 1
    }
    if name not in usable:
        raise unknown("linking function", name, usable)
    if (genes - 1) % (ARITIES[usable[name]] - 1):
        raise InputError(f"{name} links an odd number of genes, not {genes}")
    return usable[name]


def _gene(line: str, vocabulary: Vocabulary) -> tuple[list[int], tuple[float, ...], int]:
    """Its tokens and digits, its constants, and how many tokens."""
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
    if len(constants) != CONSTANTS_PER_GENE * bool(digits):
        raise InputError(f"the gene {brief(line)} needs Dc digits and ten constants, or neither")
    for at, token in enumerate(tokens):
        size += ARITIES[min(token, FIRST_LEAF)] * (at < size)
    if size > len(tokens) or tokens[:size].count(QUESTION) > len(digits):
        raise InputError(f"the gene {brief(line)} has too short a tail, or too few Dc digits")
    return tokens + digits, constants, len(tokens)


def _numbers(text: str) -> tuple[float, ...]:
    try:
        if all(map(math.isfinite, numbers := tuple(map(float, text.split())))):
            return numbers
    except ValueError:
        pass
    raise InputError(f"{brief(text.strip())} should be finite numbers, with spaces between")
