"""A template: a formula with named parameters, and holes that a search fills."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from gpu_gp.errors import InputError
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.primitives import POW
from gpu_gp.programs.forms import Form, extended, numbered, unknown_names
from gpu_gp.programs.parsing import words_of
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, TokenTuple, token_number
from gpu_gp.programs.tree import Tree, with_name
from gpu_gp.programs.vocabulary import Vocabulary

HOLE = re.compile(r"[A-Za-z]\d*")  # a longer name is likelier a misspelt function
MOST_NUMBERS = 200  # in all the holes


@dataclass(frozen=True)
class Template:
    """Its trees have further inputs: the holes, the named parameters, then the holes' numbers."""

    vocabulary: Vocabulary
    tokens: TokenTuple
    holes: tuple[str, ...]
    names: tuple[str, ...]
    arguments: tuple[tuple[Tree, ...], ...]  # by hole

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary) -> "Template":
        words, outer, calls = iter(words_of(with_name(text)[1])), list[str](), {}
        for word in words:
            name = outer[-1] if outer else ""
            if word == "(" and HOLE.fullmatch(name) and name not in vocabulary.functions:
                calls[name] = _arguments(name, words, vocabulary)
            else:
                outer.append(word)
        if twice := [name for name in calls if outer.count(name) > 1 or name in vocabulary.inputs]:
            raise InputError(f"each hole needs a name of its own, which {twice[0]!r} is not")
        with_holes = extended(vocabulary, list(calls))
        names = unknown_names(text := " ".join(outer), with_holes)
        tokens = Tree.read(text, extended(with_holes, names)).tokens
        return cls(vocabulary, tokens, tuple(calls), tuple(names), tuple(calls.values()))

    @classmethod
    def open(cls, vocabulary: Vocabulary, without: int | None) -> "Template":
        """Return the template that is one hole of all the inputs but one."""
        known = vocabulary.feature_tokens.items()
        arguments = tuple(Tree((token,), vocabulary) for x, token in known if x.input != without)
        if not arguments:
            raise InputError("the group is the only input")
        name = next(numbered(vocabulary.inputs, "f"))
        return cls(vocabulary, (FIRST_INPUT + len(known),), (name,), (), (arguments,))

    @property
    def first_number(self) -> int:
        """The token of the holes' first number."""
        return FIRST_INPUT + len(self.vocabulary.features) + len(self.holes) + len(self.names)

    @cached_property
    def symbols(self) -> Vocabulary:
        taken = [*self.holes, *self.names]
        numbers = islice(numbered([*self.vocabulary.inputs, *taken]), MOST_NUMBERS)
        return extended(self.vocabulary, [*taken, *numbers])

    def marked(self, tree: Tree, first: int, frees_all: bool) -> tuple[TokenTuple, list[float]]:
        """Put symbols from `first` on for a hole's free numbers, or for all but round exponents."""
        tokens = list(tree.tokens)
        values = list[float]()
        is_round = iter(are_round(numbers_of(tree)))
        for at, token in enumerate(tree.tokens):
            if token >= FIRST_NUMBER:
                is_exponent = tree.tokens[at + 1 : at + 2] == (POW,)
                if not next(is_round) or (frees_all and not is_exponent):
                    tokens[at] = self.first_number + first + len(values)
                    values.append(token_number(token))
        return tuple(tokens), values

    def form(self, holes: tuple[TokenTuple, ...], count: int) -> Form:
        """Fill the holes. The parameters are the named ones, then the holes' `count` numbers."""
        first = FIRST_INPUT + len(self.vocabulary.features)
        parts = (holes[x - first] if first <= x < first + len(holes) else (x,) for x in self.tokens)
        tokens = [x - len(holes) * (first <= x < FIRST_NUMBER) for part in parts for x in part]
        names = self.symbols.inputs[len(self.vocabulary.inputs) + len(holes) :]
        return Form.of(tokens, self.vocabulary, names[: len(self.names) + count])

    def tree(self, tokens: TokenTuple) -> Tree:
        return Tree(tokens, self.symbols)


def _arguments(hole: str, words: Iterator[str], vocabulary: Vocabulary) -> tuple[Tree, ...]:
    """Read on to the bracket that closes a hole."""
    texts, depth = [""], 0
    for word in words:
        if (depth := depth + (word == "(") - (word == ")")) < 0:
            break
        texts[-1:] = [texts[-1], ""] if word == "," and not depth else [f"{texts[-1]} {word}"]
    else:
        raise InputError(f"the template's hole {hole} lacks a ')'")
    arguments: list[Tree] = []
    for text in map(str.strip, texts):
        # A column of categories stands for the test of each.
        tests = [x for x in vocabulary.leaves if x.startswith(f"is({text}, ")]
        try:
            arguments += (Tree.read(each, vocabulary) for each in tests or [text])
        except InputError as failure:
            raise InputError(f"a hole takes formulas of the inputs alone; {failure}") from None
    if len(arguments) > len(vocabulary.features):
        raise InputError(f"the hole {hole} has more arguments than the table has inputs")
    return tuple(arguments)
