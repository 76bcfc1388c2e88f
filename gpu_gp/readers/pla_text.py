"""The keywords and cubes of Espresso's PLA format."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from gpu_gp.errors import brief
from gpu_gp.names import repeated
from gpu_gp.programs.tokens import MOST_INPUTS

TYPES = ("f", "r", "fd", "fr", "dr", "fdr")
MULTIPLE_VALUED = (".mv", ".pair", ".symbolic", ".symbolic-output", ".label", ".kiss")
MOST_OUTPUTS = 1000
MOST_CUBES, MOST_SYMBOLS, MOST_PAIRS = 2**20, 2**27, 2**20
_NAMES_OF = {".ilb": ".i", ".ob": ".o"}
_BAD_INPUT, _BAD_OUTPUT = re.compile("[^012-]"), re.compile("[^0-4~-]")
_SEPARATORS = re.compile(r"[\s|]+")


class Malformed(Exception):
    """A fault of the line that the parser blames."""


@dataclass
class Parser:
    """Takes a line at a time, since both names and cubes may run over several."""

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
            raise Malformed(
                f"{self.naming} needs exactly {self.counts[_NAMES_OF[self.naming]]} names"
            )
        if self.unfinished:
            raise Malformed(
                f"a cube has {len(self.unfinished)} symbols, not {self.counts['.i']} inputs "
                f"and {self.counts['.o']} outputs"
            )

    def signal_names(self, keyword: str, letter: str) -> tuple[str, ...]:
        """Unnamed signals get the names that ABC gives them."""
        count = self.counts[_NAMES_OF[keyword]]
        numbered = (f"{letter}{i:0{len(str(count - 1))}}" for i in range(count))
        return tuple(self.names.get(keyword, numbered))
