"""Program text, such as `if(a0, and(d1, not(d2)), d0)`, to postfix tokens and back."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF, MOST_NODES, PRIMITIVE_TOKENS

QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_WORD = re.compile(rf"\w+|{QUOTED}|\S")
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def spell(name: str) -> str:
    """A user's name as program text has it: quoted, as in JSON, unless it is plain."""
    if _PLAIN_NAME.fullmatch(name) and name not in PRIMITIVE_TOKENS:
        return name
    return json.dumps(name, ensure_ascii=not name.isprintable())


def unspell(word: str) -> str:
    try:
        return str(json.loads(word)) if word[0] == '"' else word
    except ValueError:
        raise InputError(f"the name {brief(word)} is not quoted as in JSON") from None


@dataclass(frozen=True)
class Vocabulary:
    """The names that a problem's programs may use."""

    inputs: tuple[str, ...]

    @cached_property
    def tokens(self) -> dict[str, int]:
        inputs = {spell(name): FIRST_INPUT + i for i, name in enumerate(self.inputs)}
        return inputs | PRIMITIVE_TOKENS

    @cached_property
    def _spellings(self) -> dict[int, str]:
        return {token: name for name, token in self.tokens.items()}

    def spelling(self, token: int) -> str:
        return self._spellings[token]

    def write(self, tokens: Sequence[int]) -> str:
        # Backwards, a postfix tree is its text from right to left.
        pieces: list[str] = []
        calls: list[list[int]] = []  # the opcode, and the arguments still to write
        for token in reversed(tokens):
            if token < FIRST_LEAF:
                pieces.append(")")
                calls.append([token, OPERATIONS[token].arity])
                continue
            pieces.append(self._spellings[token])
            while calls and calls[-1][1] == 1:
                pieces.append(self._spellings[calls.pop()[0]] + "(")
            if calls:
                calls[-1][1] -= 1
                pieces.append(", ")
        return "".join(reversed(pieces))

    def read(self, text: str) -> list[int]:
        if text.count(",") + text.count("(") >= MOST_NODES:
            raise InputError(f"a program can have at most {MOST_NODES:,} nodes")
        words = [*_WORD.findall(text), "", ""]
        known = self.tokens
        tokens: list[int] = []
        calls: list[list[int]] = []  # the opcode, and the arguments still to read
        at = 0
        while True:
            token = known.get(words[at]) or self._token(text, words, at)
            at += 1
            if token < FIRST_LEAF:
                if words[at] != "(":
                    raise _syntax_error(text, at, f"'(' after {words[at - 1]}")
                calls.append([token, OPERATIONS[token].arity])
                at += 1
                continue
            tokens.append(token)
            while calls and calls[-1][1] == 1 and words[at] == ")":
                tokens.append(calls.pop()[0])
                at += 1
            if not calls:
                if words[at]:
                    raise _syntax_error(text, at, "the end")
                return tokens
            if calls[-1][1] == 1 or words[at] != ",":
                call, mark = OPERATIONS[calls[-1][0]], ")" if calls[-1][1] == 1 else ","
                takes = f"{call.name} takes {call.arity} argument{'s' * (call.arity > 1)}"
                raise _syntax_error(text, at, f"{mark!r} ({takes})")
            calls[-1][1] -= 1
            at += 1

    def _token(self, text: str, words: list[str], at: int) -> int:
        """The token for a word that may be quoted without need, or be no name at all."""
        word = words[at]
        if word in self.tokens:
            return self.tokens[word]
        if not re.match(r'\w|".', word):
            raise _syntax_error(text, at, "a name")
        name = unspell(word)
        if name in self.inputs:
            return self.tokens[spell(name)]
        if words[at + 1] == "(":
            raise unknown("function", name, PRIMITIVE_TOKENS)
        raise unknown("input", name, self.inputs)


def _syntax_error(text: str, word_index: int, expected: str) -> InputError:
    word = next(islice(_WORD.finditer(text), word_index, None), None)
    found = f"{brief(word[0])} at character {word.start() + 1}" if word else "its end"
    return InputError(f"program {brief(text)}: expected {expected}, found {found}")
