"""The names that a problem's programs may use, and the token that stands for each."""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from gpu_gp.errors import InputError, brief
from gpu_gp.programs.tokens import (
    BOOLEAN_TOKENS,
    FIRST_INPUT,
    FIRST_MACRO,
    FIRST_NUMBER,
    INTEGER_TOKENS,
    MACROS_PER_ARITY,
    PRIMITIVE_TOKENS,
    token_number,
)
from gpu_gp.records import Record, finite

QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
RESERVED = {*PRIMITIVE_TOKENS, "is", "missing", "else"}
SHOWN_NAMES = 8


def quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def spell(name: str) -> str:
    """Write a user's name as program text has it: quoted as in JSON, unless it is plain."""
    return name if PLAIN_NAME.fullmatch(name) and name not in RESERVED else quote(name)


def unspell(word: str) -> str:
    """Read a name that `spell` wrote."""
    try:
        return str(json.loads(word)) if word[0] == '"' else word
    except ValueError:
        raise InputError(f"the name {brief(word)} is not quoted as in JSON") from None


def listed(names: list[str]) -> str:
    """List columns' names for a message, or only the first and the last of many."""
    spelled = [spell(name) for name in names]
    if len(names) > SHOWN_NAMES:
        return f"{len(names):,} columns, {spelled[0]} to {spelled[-1]}"
    return ", ".join(spelled)


class Notation(NamedTuple):
    """How a table wrote a column, so that other tables can be read in the same way."""

    decimal: str | None = None  # "point" or "comma", if the table had to settle it
    unit: str = ""  # from the cells or a row of units; for a time, what its numbers count
    missing: tuple[str, ...] = ()  # marks of an empty cell, besides the usual ones
    time: str | None = None  # "date" or "duration"
    origin: str | None = None  # the date that counts as 0, in ISO 8601
    dates: str | None = None  # "day-first" or "month-first", if the table had to settle it
    exact_case: bool = False  # categories that differ only in letter case are different

    @property
    def meaning(self) -> str:
        """What the column's numbers stand for, in words."""
        if self.time:
            return f"time, in {self.unit}" + (f" since {self.origin}" if self.origin else "")
        if self.unit == "%":
            return "numbers, where 10% is 0.1"
        return f"numbers, in {self.unit}" if self.unit else "numbers"


class Encoding(NamedTuple):
    """How an input's cells become numbers."""

    categories: tuple[str, ...] | None = None  # None for an input of numbers
    fill: float = 0.0  # the number that stands in for an empty cell
    has_gaps: bool = False  # then programs may ask whether a cell was empty
    notation: Notation = Notation()


class Feature(NamedTuple):
    """A leaf of a numeric program: an input's number, or a test on its cell."""

    input: int
    test: str | None = None  # "is" or "missing"
    category: int = 0


class Macro(NamedTuple):
    """A user's own primitive, as a tree of built-in ones whose inputs are its arguments.

    A Python function, and one that evolves, has neither a formula nor a body here.
    """

    name: str
    formula: str
    arity: int
    body: tuple[int, ...]


class Signatures(NamedTuple):
    """The types of a problem that has its own."""

    table: dict[int, tuple[tuple[Hashable, ...], Hashable]]  # what each token takes and gives
    result: Hashable

    def of(self, token: int) -> tuple[tuple[Hashable, ...], Hashable]:
        return self.table.get(token, ((), float))


@dataclass(frozen=True)
class Vocabulary:
    """The inputs and the functions that a problem's programs may use."""

    inputs: tuple[str, ...]
    encodings: tuple[Encoding, ...] = ()  # one for each input, or none if programs are Boolean
    macros: tuple[Macro, ...] = ()
    is_integer: bool = False  # numbers are wrapping 64-bit integers
    signatures: Signatures | None = field(default=None, compare=False)

    @property
    def is_numeric(self) -> bool:
        return bool(self.encodings)

    @property
    def value_type(self) -> str:
        return "int64" if self.is_integer else "float64" if self.is_numeric else "uint64"

    @property
    def token_type(self) -> str:
        return "uint64" if self.is_numeric else "uint16"

    @cached_property
    def features(self) -> list[Feature]:
        """The leaves that read the inputs. Feature i has the token FIRST_INPUT + i."""
        features = []
        for at, encoding in enumerate(self.encodings or [Encoding()] * len(self.inputs)):
            features += [Feature(at)] if encoding.categories is None else []
            features += [Feature(at, "is", i) for i in range(len(encoding.categories or ()))]
            features += [Feature(at, "missing")] if encoding.has_gaps else []
        return features

    @cached_property
    def feature_tokens(self) -> dict[Feature, int]:
        return {feature: FIRST_INPUT + at for at, feature in enumerate(self.features)}

    def feature_of(self, token: int) -> Feature | None:
        """Return the feature that a token stands for, if it stands for one."""
        return self.features[token - FIRST_INPUT] if FIRST_INPUT <= token < FIRST_NUMBER else None

    def category(self, feature: Feature) -> str:
        return (self.encodings[feature.input].categories or ())[feature.category]

    @cached_property
    def macro_of(self) -> dict[int, Macro]:
        """The user's own primitives, by token."""
        by_token: dict[int, Macro] = {}
        for arity in 1, 2, 3:
            macros = [macro for macro in self.macros if macro.arity == arity]
            if len(macros) > MACROS_PER_ARITY:
                raise InputError(f"at most {MACROS_PER_ARITY} own primitives can share an arity")
            by_token |= dict(enumerate(macros, FIRST_MACRO + MACROS_PER_ARITY * (arity - 1)))
        return by_token

    def knowing(self, macros: Sequence[Macro]) -> "Vocabulary":
        """Return the vocabulary with these primitives of the user's added."""
        known = {macro.name: macro for macro in self.macros}
        for macro in macros:
            if known.setdefault(macro.name, macro).body != macro.body:
                raise InputError(f"the primitive {macro.name!r} has two different formulas")
        return replace(self, macros=tuple(known.values()))

    @cached_property
    def functions(self) -> dict[str, int]:
        """The token of each function's name, and of false and true."""
        if self.is_integer:
            return INTEGER_TOKENS
        built_in = PRIMITIVE_TOKENS if self.is_numeric else BOOLEAN_TOKENS
        return built_in | {macro.name: token for token, macro in self.macro_of.items()}

    @cached_property
    def leaves(self) -> dict[str, int]:
        return {self._text(each): token for each, token in self.feature_tokens.items()}

    @cached_property
    def tokens(self) -> dict[str, int]:
        return self.leaves | self.functions

    @cached_property
    def tokens_by_bytes(self) -> dict[bytes, int]:
        return {name.encode(): token for name, token in self.tokens.items()}

    @cached_property
    def _spellings(self) -> dict[int, str]:
        """Each token's name. A user's primitive may hide a built-in one that its formula calls."""
        return {token: name for name, token in [*PRIMITIVE_TOKENS.items(), *self.tokens.items()]}

    def spelling(self, token: int) -> str:
        return repr(token_number(token)) if token >= FIRST_NUMBER else self._spellings[token]

    def _text(self, feature: Feature) -> str:
        name = self.inputs[feature.input]
        name = quote(name) if name in self.functions else spell(name)
        if feature.test == "is":
            return f"is({name}, {quote(self.category(feature))})"
        return f"missing({name})" if feature.test else name


def vocabulary_record(vocabulary: Vocabulary) -> Record:
    """Describe the names that a model's programs may use, for a JSON file."""
    record: Record = {"inputs": vocabulary.inputs}
    if vocabulary.is_numeric:
        record["encodings"] = list(map(_encoding_record, vocabulary.encodings))
        record["primitives"] = {
            macro.name: macro.formula or macro.arity for macro in vocabulary.macros
        }
    return record | ({"registers": "integer"} if vocabulary.is_integer else {})


def _encoding_record(encoding: Encoding) -> Record:
    record = {name: value for name, value in encoding._asdict().items() if name != "notation"}
    return dict(finite(record)) | notation_record(encoding.notation)


def notation_record(notation: Notation) -> Record:
    """Describe how a column was written, for a JSON file, if it differs from the default."""
    assumed = {name: value for name, value in notation._asdict().items() if value}
    return {"notation": assumed} if assumed else {}
