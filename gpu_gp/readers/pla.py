"""A PLA file as a Boolean problem."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, some, warn
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Bits, Cases, cases_of, distinct_rows
from gpu_gp.problems.cover import EITHER, Cover
from gpu_gp.readers.files import FileName, text_lines
from gpu_gp.readers.pla_text import Malformed, Parser

_SYNONYMS = str.maketrans("-4~", "213")


def read_pla(path: FileName) -> BooleanProblem:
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
    source: Cover | Cases = Cover(
        cubes, on, off, (marks == EITHER) & ("d" in parser.type), inverted
    )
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
    description = f"{len(inputs)} inputs, {len(outputs)} output{'s' * (len(outputs) > 1)}, "
    description += f"{len(cubes):,} cubes of type {parser.type}"
    return BooleanProblem(str(path), description, inputs, outputs, source, is_sample)


Clash = tuple[int, int, int]  # a cube that is on, one that is off, and their output


def _by_case(cases: NDArray[np.intp], *sets: Bits) -> list[Bits]:
    """For cubes of one case each, given each cube's case: the sets by case."""
    merged = [np.zeros((cases.max() + 1, members.shape[1]), np.bool_) for members in sets]
    for members, by_case in zip(sets, merged, strict=True):
        np.logical_or.at(by_case, cases, members)
    return merged


def _rows(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Cases:
    firsts, cases = distinct_rows(cubes)
    firsts, (on, off) = np.sort(firsts), _by_case(cases, on, off)
    return cases_of(cubes[firsts] == 1, on[cases[firsts]], (on | off)[cases[firsts]])


def _repeated_clash(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Clash | None:
    _, cases = distinct_rows(cubes)
    ever_on, ever_off = _by_case(cases, on, off)
    for case, output in np.argwhere(ever_on & ever_off)[:1]:
        one, zero = (int((members[:, output] & (cases == case)).argmax()) for members in (on, off))
        return one, zero, output
    return None


def _overlap(cubes: NDArray[np.uint8], on: Bits, off: Bits) -> Clash | None:
    """Two cubes meet unless some input is 0 in one and 1 in the other."""
    literals = np.hstack([cubes == 0, cubes == 1]).astype(np.float32)
    opposites = np.roll(literals, cubes.shape[1], axis=1)
    for output in range(on.shape[1]):
        ones, zeros = on[:, output].nonzero()[0], off[:, output].nonzero()[0]
        against = opposites[zeros].T
        for block in np.array_split(ones, len(ones) * len(zeros) // 2**24 + 1):
            for one, zero in np.argwhere(literals[block] @ against == 0)[:1]:
                return block[one], zeros[zero], output
    return None
