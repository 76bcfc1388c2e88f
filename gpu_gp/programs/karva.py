"""Chromosomes of gene expression programming, and the trees that they express."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.primitives import ADD, MUL
from gpu_gp.programs.tokens import FIRST_NUMBER, Tokens, Trees, arity, number_token, to_token
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Vocabulary

QUESTION = FIRST_NUMBER - 1  # the symbol that stands for a constant
CONSTANTS_PER_GENE = 10
UNLINKED = -1


class Chromosomes(NamedTuple):
    genes: NDArray[np.uint16]  # (count, genes, length + digits): tokens, then the Dc domain
    constants: NDArray[np.float64]  # (count, genes, CONSTANTS_A_GENE, or 0 with no Dc)
    length: int  # of a head and its tail

    def only(self, row: int) -> "Chromosomes":
        one = slice(row, row + 1)
        return Chromosomes(self.genes[one].copy(), self.constants[one].copy(), self.length)


class Expressed(NamedTuple):
    trees: Trees
    ends: NDArray[np.int32]  # (count, genes + 1): gene j lies from ends[j] to ends[j + 1]
    digits: NDArray[np.uint8]  # like the tokens: which of its gene's constants a number is


class Chromosome(NamedTuple):
    """Just one, with how its genes are joined."""

    strand: Chromosomes
    linking: int
    weights: tuple[float, ...] = ()  # if any: an intercept, then each gene's in a sum

    def tree(self, vocabulary: Vocabulary) -> Tree:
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
    """Genes are linked from left to right; or, if UNLINKED, they just follow each other."""
    count, genes, _ = chromosomes.genes.shape
    shape = count, genes * (chromosomes.length + 1)
    trees = Trees(np.empty(shape, token_type), np.empty(count, np.int32))
    found = Expressed(trees, np.zeros((count, genes + 1), np.int32), np.empty(shape, np.uint8))
    _express_all(
        *chromosomes, linking, *trees, *found[1:], np.empty((2, chromosomes.length), np.intp)
    )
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
            size += _express(
                genes[row, at],
                constants[row, at],
                length,
                tokens[row][size:],
                digits[row][size:],
                buffer,
            )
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
    """From breadth-first order to postfix. Returns the size."""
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
