"""Read the first model of a BLIF file, with its external don't-cares."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_gp.errors import InputError, brief
from gpu_gp.problems.definition import Reference
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.wiring import Signal, Wiring, gate_named
from gpu_gp.readers.files import FileName, text_lines
from gpu_gp.readers.pla import check_outputs

REFUSED = dict.fromkeys([".latch", ".mlatch", ".clock", ".start_kiss"], "it must have no state")
REFUSED |= dict.fromkeys([".subckt", ".gate", ".search"], "flatten it to .names first")
NOTES = re.compile(r"\.(area|delay|wire\w*|cname|attr|param|(default_|max_)?(in|out)put_\w+)")


@dataclass
class Table:
    """A `.names` line and its rows."""

    line: int
    signals: list[str]  # the last is the output
    cubes: list[str] = field(default_factory=list)
    value: str = "1"  # on the cubes

    def add(self, words: list[str], line: int) -> None:
        row, width = "".join(words), len(self.signals) - 1
        if not re.fullmatch(f"[01-]{{{width}}}[01]", row):
            raise InputError(f"line {line}: a row needs {width} of 0, 1 or -, and then 0 or 1")
        if self.cubes and row[-1] != self.value:
            raise InputError(f"line {line}: the rows of one .names must all end alike")
        self.cubes.append(row[:-1])
        self.value = row[-1]

    def wired(self, wiring: Wiring) -> Signal:
        """Add it as one gate if there is such a gate, and else as a sum of products."""
        operands = [wiring.wire(name, self.line) for name in self.signals[:-1]]
        opcode = gate_named(self._bits(), len(operands)) if len(operands) <= 3 else None
        if opcode is not None:
            return wiring.gate(opcode, *operands)
        pairs = (zip(operands, cube, strict=True) for cube in self.cubes)
        products = ([x if bit == "1" else ~x for x, bit in each if bit != "-"] for each in pairs)
        signal = wiring.joined("or", (wiring.joined("and", each) for each in products))
        return signal if self.value == "1" else ~signal

    def _bits(self) -> int:
        def holds(cube: str, case: int) -> bool:
            return all(bit != "10"[case >> at & 1] for at, bit in enumerate(cube))

        cases, on = range(2 ** (len(self.signals) - 1)), self.value == "1"
        return sum((any(holds(x, case) for x in self.cubes) == on) << case for case in cases)


def _statements(path: FileName) -> Iterator[tuple[int, list[str]]]:
    """Yield the words of each line with its number. A backslash at its end adds the next line."""
    words, first = list[str](), 1
    for number, line in enumerate(text_lines(path), 1):
        text, first = line.partition("#")[0].rstrip(), first if words else number
        words += text.removesuffix("\\").split()
        if words and not text.endswith("\\"):
            yield first, words
            words = []
    if words:
        yield first, words


def read(path: FileName) -> Reference:
    ports: dict[str, list[tuple[str, int]]] = {".inputs": [], ".outputs": []}
    networks, table = [list[Table]()], None
    for line, words in _statements(path):
        if not (keyword := words[0]).startswith("."):
            if table is None:
                raise InputError(f"line {line}: {brief(keyword)} stands outside a .names")
            table.add(words, line)
            continue
        table = None
        if keyword == ".end" or (keyword == ".model" and networks[0]):
            break
        if keyword in ports:
            ports[keyword] += [(name, line) for name in words[1:] if len(networks) == 1]
        elif keyword == ".names" and words[1:]:
            networks[-1].append(table := Table(line, words[1:]))
        elif keyword == ".exdc":
            networks.append([])
        elif keyword != ".model" and not NOTES.fullmatch(keyword):
            advice = REFUSED.get(keyword, "it is unknown or incomplete")
            raise InputError(f"line {line}: {brief(keyword)} cannot be read; {advice}")
    check_outputs(len(ports[".outputs"]))
    inputs, outputs = ports.values()
    netlist, *free = (_netlist(x, inputs, outputs, at > 0) for at, x in enumerate(networks))
    return Reference(netlist, free[0] if free else None)


def _netlist(
    tables: list[Table],
    inputs: list[tuple[str, int]],
    outputs: list[tuple[str, int]],
    is_partial: bool,
) -> Netlist:
    """Wire a network. In one that `is_partial`, an output that has no table is false."""
    wiring, driven = Wiring([name for name, _ in inputs]), {x.signals[-1] for x in tables}
    for (name, line), signal in zip(inputs, wiring.inputs, strict=True):
        wiring.drive(name, signal, line)
    for table in tables:
        wiring.drive(table.signals[-1], table.wired(wiring), table.line)
    roots = [
        wiring.false if is_partial and x not in driven else wiring.wire(x, y) for x, y in outputs
    ]
    return wiring.netlist([name for name, _ in outputs], roots, has_free_inverters=True)
