"""Make a Boolean problem of a table of two-valued cells."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief, warn
from gpu_gp.problems.boolean import BooleanProblem, Labels
from gpu_gp.problems.cases import Bits, cases_of
from gpu_gp.programs.vocabulary import listed
from gpu_gp.readers.numerals import USUAL_MARKS, plain_numbers
from gpu_gp.readers.table import Column, Table

EITHER, BLANK, UNREADABLE = 2, 3, 4  # besides 0 and 1
MOST_ROWS = 2**22  # once each don't-care input stands for both values
WORD_PAIRS = [("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("l", "h")]
WORD_PAIRS += [("low", "high"), ("lo", "hi"), ("off", "on")]
_LEADING_ZERO = re.compile("0[01]+")
_BUS = re.compile(r"(.*?) ?\[(\d+)(?:(?::|\.\.)(\d+))?\]")


def _word_pair(column: Column) -> tuple[str, str]:
    """Return the column's words for false and true. L, N and H are three levels, and no bits."""
    words = {text.lower() for text in column.texts[:100]}
    return max(WORD_PAIRS, key=lambda pair: len(words.intersection(pair)))


def _meanings(table: Table, at: int) -> NDArray[np.uint8]:
    """Return what each cell of a column means: 0, 1, EITHER, BLANK or UNREADABLE."""
    column, marks = table.cells[at], table.options.missing or ()
    known = dict.fromkeys(USUAL_MARKS, np.nan) | dict.fromkeys("-x*", -np.inf)
    for false, true in *WORD_PAIRS[:2], _word_pair(column):
        known |= {false: 0, true: 1}
    numbers = plain_numbers([text.replace(",", ".") for text in column.texts], "point")
    pairs = zip(column.texts, np.nan_to_num(numbers, nan=2).tolist(), strict=True)
    values = column.by_row([np.nan if x in marks else known.get(x.lower(), y) for x, y in pairs])
    tests = [values == 0, values == 1, values == -np.inf, np.isnan(values)]
    return np.select(tests, [0, 1, EITHER, BLANK], UNREADABLE).astype(np.uint8)


def is_boolean(x: Table, inputs: list[int], y: Table, targets: list[int]) -> bool:
    """Say whether these columns of `x` and `y` hold nothing but bits and don't-cares."""
    if x.named(x.options.categorical) or any(len(y.cells[at].texts) > 100 for at in targets):
        return False
    has_bit_targets = all(_meanings(y, at).max() <= BLANK for at in targets)
    return has_bit_targets and all(_meanings(x, at).max() <= EITHER for at in inputs)


def with_buses(table: Table) -> Table:
    """Split each bus, such as `A[2]` or `A[1:0]` over 00 and 10, into a column for each bit."""
    names, cells, buses, starts = list[str](), list[Column](), {}, []
    for name, column in zip(table.names, table.cells, strict=True):
        starts.append(len(names))
        if bits := _bits_of_bus(name, column):
            buses[name] = buses[name.partition("[")[0].strip()] = list(bits)
        bits = bits or {name: column}
        names += bits
        cells += bits.values()
    if not buses or len(set(names)) < len(names):
        return table
    first = table.first_output and starts[table.first_output]
    return replace(table, names=tuple(names), cells=cells, buses=buses, first_output=first)


def _bits_of_bus(name: str, column: Column) -> dict[str, Column] | None:
    """Split a column that is a bus. With no width in its name, leading zeros give it away."""
    declared = _BUS.fullmatch(name)
    if not declared and not any(map(_LEADING_ZERO.fullmatch, column.texts[:100])):
        return None
    column = column.as_text()
    width = max(map(len, column.texts))
    places = range(width - 1, -1, -1)
    if declared and declared[3]:
        first, last = int(declared[2]), int(declared[3])
        places = range(first, last + (step := 1 if first < last else -1), step)
    elif declared and int(declared[2]) != width:
        return None
    if not 1 < width == len(places) or not re.fullmatch("[-01xX*]*", "".join(column.texts)):
        return None
    texts = [x.rjust(width, "0" if x.isdigit() else x[:1] or "?") for x in column.texts]
    stem = declared[1] if declared else name
    return {
        f"{stem}[{bit}]": replace(column, texts=[x[at] for x in texts])
        for at, bit in enumerate(places)
    }


def _bits(table: Table, columns: Sequence[int], highest: int, suggestion: str) -> NDArray[np.uint8]:
    bits = np.array([_meanings(table, at) for at in columns])
    for at, column in zip(columns, bits, strict=True):
        table.refuse_first(at, column > highest, f"is not 0/1, true/false or the like{suggestion}")
    return bits.T


def input_bits(table: Table, columns: Sequence[int]) -> Bits:
    return _bits(table, columns, 1, "").astype(np.bool_)


def check_input_bits(table: Table, columns: Sequence[int], reason: str) -> None:
    """Refuse the first cell that keeps the table from being a truth table."""
    _bits(table, columns, EITHER, f", and {reason}")


def target_bits(table: Table, columns: Sequence[int]) -> tuple[Bits, Bits]:
    """Return the target columns' bits, and where they are no don't-cares."""
    answers = _bits(table, columns, BLANK, "; the target must be Boolean (see --target)")
    return answers == 1, answers <= 1


def _every_case(table: Table, cubes: NDArray[np.uint8]) -> tuple[Bits, NDArray[np.intp] | slice]:
    """Expand each don't-care input to both values. Also return the row that each case is from."""
    if not (is_free := cubes == EITHER).any():
        return cubes == 1, slice(None)
    if np.exp2(np.minimum(is_free.sum(axis=1), 64.0)).sum() > MOST_ROWS:
        raise InputError(f"{table.source}: it stands for over {MOST_ROWS:,} rows; use a PLA file")
    warn(f"{table.source}: an input of - or x stands for both values; see --missing")
    origins = np.arange(len(cubes))
    for at in np.flatnonzero(is_free.any(axis=0)):
        rows = np.flatnonzero(cubes[:, at] == EITHER)
        cubes, origins = np.vstack([cubes, cubes[rows]]), np.append(origins, origins[rows])
        cubes[rows, at], cubes[-len(rows) :, at] = 0, 1
    return cubes == 1, origins


def truth_table(
    name: str, x: Table, inputs: list[int], y: Table, targets: list[int]
) -> BooleanProblem:
    """Make a problem of columns `inputs` of `x` and `targets` of `y`. A blank is a don't-care."""
    answers, care = target_bits(y, targets)
    if not care.any(axis=0).all():
        empty = y.names[targets[care.any(axis=0).argmin()]]
        raise InputError(f"{y.source}: the target {brief(empty)} has no values")
    bits, origins = _every_case(x, _bits(x, inputs, EITHER, "; fix it, or --ignore the column"))
    rows = cases_of(bits, answers[origins], care[origins])
    is_complete = int(rows.distinct_inputs().max()) + 1 == 2 ** len(inputs)
    input_names, outputs = [x.names[at] for at in inputs], [y.names[at] for at in targets]
    roles = f"{listed(outputs)} from {listed(input_names)}"
    if x is y and (ignored := sorted(set(range(len(x.names))).difference(inputs, targets))):
        roles += f", ignoring {listed([x.names[at] for at in ignored])}"
    if blanks := np.count_nonzero(~care):
        warn(f"{y.source}: target cells with no bit count as don't-cares ({blanks:,})")
    return BooleanProblem(
        name=name,
        description=f"{roles}; a {'complete' if is_complete else 'partial'} table "
        f"of {rows.size:,} rows",
        inputs=tuple(input_names),
        outputs=tuple(outputs),
        source=rows,
        is_sample=not is_complete,
        is_provable=is_complete,
        labels={y.names[at]: _labels(y, at) for at in targets},
        rising_buses=tuple(name for name, bits in (x.buses | y.buses).items() if _is_rising(bits)),
        method="circuit" if is_complete else "tree",
    )


def _is_rising(bits: list[str]) -> bool:
    first, last = (int(each.rpartition("[")[2][:-1]) for each in (bits[0], bits[-1]))
    return first < last


def _labels(table: Table, column: int) -> Labels:
    """Return the column's own words for false and true, even if it uses only one of them."""
    word = table.cells[column].text(int((_meanings(table, column) <= 1).argmax()))
    for false, true in WORD_PAIRS:
        if word.lower() in (false, true):
            style = str.upper if word.isupper() else str.title if word.istitle() else str.lower
            return style(false), style(true)
    return 0, 1
