"""Read a file in Espresso's PLA format as a Boolean problem."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief, some, warn
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Bits, Cases, cases_of, distinct_rows
from gpu_gp.problems.definition import EITHER, Cover
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.readers.files import FileName, text_lines
from gpu_gp.wording import counted

TYPES = ("f", "r", "fd", "fr", "dr", "fdr")
MULTIPLE_VALUED = (".mv", ".pair", ".symbolic", ".symbolic-output", ".label", ".kiss")
MOST_OUTPUTS = 1000
MOST_CUBES, MOST_SYMBOLS, MOST_PAIRS = 2**20, 2**27, 2**20
_NAMES_OF = {".ilb": ".i", ".ob": ".o"}
_BAD_INPUT, _BAD_OUTPUT = re.compile("[^012-]"), re.compile("[^0-4~-]")
_SEPARATORS = re.compile(r"[\s|]+")
_SYNONYMS = str.maketrans("-4~", "213")
Clash = tuple[int, int, int]  # a cube that is on, one that is off, and their output


class Malformed(Exception):
    """A fault of the line that the parser blames."""


@dataclass
class Parser:
    """Reads the keywords and cubes a line at a time, since names and cubes may span several."""

    counts: dict[str, int] = field(default_factory=dict)
    names: dict[str, list[str]] = field(default_factory=dict)
    type: str = "fd"
    phase: str = ""  # by output: 0 where Espresso wrote the cubes of its complement
    cubes: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # where each cube starts
    unfinished: str = ""
    naming: str | None = None
    line: int = 0  # the one to blame

    def read(self, lines: Iterable[str]) -> None:
        for number, text in enumerate(lines, 1):
            words = text.split()
            if words[:1] == ["#.phase"]:
                self.line, self.phase = number, "".join(words[1:])
            if not words or words[0].startswith("#"):
                continue
            if words[0].startswith("."):
                self._check_finished()
                self.line = number
                if words[0] in (".e", ".end"):
                    break
                self._keyword(words[0], words[1:])
            elif self.naming:
                self._add_names(self.naming, words)
            else:
                self._symbols(_SEPARATORS.sub("", text.partition("#")[0]), number)
        self._check_finished()
        if len(self.counts) < 2:
            raise Malformed("the file ends without .i and .o")
        if self.phase and not re.fullmatch(f"[01]{{{self.counts['.o']}}}", self.phase):
            raise Malformed("#.phase needs a 0 or a 1 for each output")

    def _keyword(self, keyword: str, arguments: list[str]) -> None:
        value = " ".join(arguments).partition("#")[0].strip()
        if keyword in (".i", ".o"):
            most = MOST_INPUTS if keyword == ".i" else MOST_OUTPUTS
            if not re.fullmatch("[0-9]{1,9}", value) or not 1 <= int(value) <= most:
                raise Malformed(f"{keyword} needs a number from 1 to {most:,}, not {brief(value)}")
            if self.counts.setdefault(keyword, int(value)) != int(value):
                raise Malformed(f"{keyword} was {self.counts[keyword]} before")
            if math.prod(self.counts.values()) > MOST_PAIRS:
                raise Malformed(f".i times .o can be at most {MOST_PAIRS:,}")
        elif keyword in _NAMES_OF:
            if _NAMES_OF[keyword] not in self.counts:
                raise Malformed(f"{keyword} must come after {_NAMES_OF[keyword]}")
            self.names[keyword] = []
            self._add_names(keyword, arguments)
        elif keyword == ".type":
            if value not in TYPES or self.cubes:
                raise Malformed(f".type must be one of {', '.join(TYPES)}, before the first cube")
            self.type = value
        elif keyword in MULTIPLE_VALUED:
            raise Malformed(f"{keyword} is not supported: all variables must be plain bits")

    def _add_names(self, keyword: str, words: list[str]) -> None:
        names, count = self.names[keyword], self.counts[_NAMES_OF[keyword]]
        names += words[: next((i for i, word in enumerate(words) if word[0] == "#"), None)]
        self.naming = keyword if len(names) < count else None
        if len(names) > count:
            raise Malformed(f"{keyword} needs exactly {count} names")
        if len(names) == count and (twice := repeated(names)) is not None:
            raise Malformed(f"{keyword} has {brief(twice)} twice")

    def _symbols(self, symbols: str, number: int) -> None:
        self.line = self.line if self.unfinished else number
        if len(self.counts) < 2:
            raise Malformed("expected .i and .o before anything but comments")
        inputs, width = self.counts[".i"], sum(self.counts.values())
        cube = self.unfinished + symbols
        if bad := _BAD_INPUT.search(cube, 0, inputs) or _BAD_OUTPUT.search(cube, inputs):
            part = "input" if bad.start() < inputs else "output"
            raise Malformed(f"{bad[0]!r} cannot stand in the {part} part of a cube")
        # Espresso would read on out of step, and so misread every later cube.
        if len(cube) > width:
            self.unfinished = self.unfinished or cube
            self._check_finished()
        self.unfinished = cube if len(cube) < width else ""
        if not self.unfinished:
            if len(self.cubes) == (most := min(MOST_CUBES, MOST_SYMBOLS // width)):
                raise Malformed(f"a file can have at most {most:,} cubes of this width")
            self.cubes.append(cube)
            self.lines.append(self.line)

    def _check_finished(self) -> None:
        if self.naming:
            count = self.counts[_NAMES_OF[self.naming]]
            raise Malformed(f"{self.naming} needs exactly {count} names")
        if self.unfinished:
            raise Malformed(
                f"a cube has {len(self.unfinished)} symbols, not {self.counts['.i']} inputs "
                f"and {self.counts['.o']} outputs"
            )

    def signal_names(self, keyword: str, letter: str) -> tuple[str, ...]:
        """Return the inputs' or the outputs' names. Unnamed ones get those that ABC gives them."""
        return tuple(self.names.get(keyword) or numbered(letter, self.counts[_NAMES_OF[keyword]]))


def numbered(letter: str, count: int) -> tuple[str, ...]:
    return tuple(f"{letter}{i:0{len(str(count - 1))}}" for i in range(count))


def ports_text(inputs: tuple[str, ...], outputs: tuple[str, ...]) -> str:
    return f"{counted(len(inputs), 'input')}, {counted(len(outputs), 'output')}"


def check_outputs(count: int) -> None:
    if not 1 <= count <= MOST_OUTPUTS:
        raise InputError(f"a circuit needs 1 to {MOST_OUTPUTS:,} outputs, not {count:,}")


def read_pla(path: FileName) -> BooleanProblem:
    """Read a PLA file, and refuse one whose cubes contradict each other."""
    parser = Parser()
    try:
        parser.read(text_lines(path))
    except Malformed as failure:
        raise InputError(f"{path}, line {max(parser.line, 1)}: {failure}") from None
    inputs, outputs = parser.signal_names(".ilb", "x"), parser.signal_names(".ob", "z")
    text = "".join(parser.cubes).translate(_SYNONYMS).encode()
    symbols = np.frombuffer(text, np.uint8).reshape(-1, len(inputs) + len(outputs)) - ord("0")
    cubes, marks = np.ascontiguousarray(symbols[:, : len(inputs)]), symbols[:, len(inputs) :]
    on, off = marks == 1 if "f" in parser.type else None, marks == 0 if "r" in parser.type else None
    inverted = tuple(at for at, sign in enumerate(parser.phase) if sign == "0")
    if inverted:
        names = some(outputs[at] for at in inverted)
        warn(f"{path}: by its #.phase line, the cubes of {names} describe the complement")
    dont_care = (marks == EITHER) & ("d" in parser.type)
    source: Cover | Cases = Cover(cubes, on, off, dont_care, inverted)
    is_sample = False
    if on is not None and off is not None:
        if not (on | off).any():
            raise InputError(f"{path}: type {parser.type} needs cubes with outputs of 0 or 1")
        is_listed = not (cubes == EITHER).any()
        if clash := _repeated_clash(cubes, on, off) if is_listed else _overlap(cubes, on, off):
            one, zero, output = clash
            raise InputError(
                f"{path}, line {parser.lines[one]}: output {outputs[output]} is 1 "
                f"on a case where line {parser.lines[zero]} makes it 0"
            )
        if is_listed and parser.type == "fr":
            on[:, inverted], off[:, inverted] = off[:, inverted], on[:, inverted]
            source = _rows(cubes, on, off)
            is_sample = source.size < 2 ** len(inputs)
    cover = f"{counted(len(cubes), 'cube')} of type {parser.type}"
    description = f"{ports_text(inputs, outputs)}, {cover}"
    method = "tree" if is_sample else "circuit"
    return BooleanProblem(str(path), description, inputs, outputs, source, is_sample, method=method)


def _by_case(cases: NDArray[np.intp], *sets: Bits) -> list[Bits]:
    """Merge sets of cubes of one case each into sets by case, given each cube's case."""
    merged = [np.zeros((cases.max() + 1, members.shape[1]), np.bool_) for members in sets]
    for members, by_case in zip(sets, merged, strict=True):
        np.logical_or.at(by_case, cases, members)
    return merged


def _rows(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Cases:
    firsts, cases = distinct_rows(cubes)
    firsts, (on, off) = np.sort(firsts), _by_case(cases, on, off)
    return cases_of(cubes[firsts] == 1, on[cases[firsts]], (on | off)[cases[firsts]])


def _repeated_clash(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Clash | None:
    """Find a case that is listed as both on and off."""
    _, cases = distinct_rows(cubes)
    ever_on, ever_off = _by_case(cases, on, off)
    for case, output in np.argwhere(ever_on & ever_off)[:1]:
        one, zero = (int((members[:, output] & (cases == case)).argmax()) for members in (on, off))
        return one, zero, output
    return None


def _overlap(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Clash | None:
    """Find an on-cube that meets an off-cube: no input is 0 in one and 1 in the other."""
    literals = np.hstack([cubes == 0, cubes == 1]).astype(np.float32)
    opposites = np.roll(literals, cubes.shape[1], axis=1)
    for output in range(on.shape[1]):
        ones, zeros = on[:, output].nonzero()[0], off[:, output].nonzero()[0]
        against = opposites[zeros].T
        for block in np.array_split(ones, len(ones) * len(zeros) // 2**24 + 1):
            for one, zero in np.argwhere(literals[block] @ against == 0)[:1]:
                return block[one], zeros[zero], output
    return None
