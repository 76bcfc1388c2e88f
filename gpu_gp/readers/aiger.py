"""Read an and-inverter graph in the AIGER format, as text (`aag`) or binary (`aig`)."""

import re
from io import BytesIO

from gpu_gp.errors import InputError, brief
from gpu_gp.primitives import AND
from gpu_gp.problems.definition import Reference
from gpu_gp.problems.problem import check_input_count
from gpu_gp.programs.wiring import MOST_GATES, Signal, Wiring
from gpu_gp.readers.files import FileName, read_bytes, read_text
from gpu_gp.readers.pla import check_outputs, numbered


class _Lines:
    """An AIGER file, read in order. A binary gate counts as a line."""

    def __init__(self, content: bytes) -> None:
        self.file, self.line, self.largest = BytesIO(content), 0, 0

    def fault(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: {cause}")

    def text(self) -> str | None:
        """Return the next line that is not blank, if there is one."""
        for each in self.file:
            self.line += 1
            if each.strip():
                return each.decode(errors="replace").strip()
        return None

    def literals(self, count: int, of: str) -> list[int]:
        if (text := self.text()) is None:
            raise self.fault(f"the file ends before {of}")
        if len(words := text.split()) != count or not re.fullmatch(r"(\s*[0-9]{1,10}\b)+", text):
            raise self.fault(f"{brief(text)} is not {of}")
        if max(literals := list(map(int, words))) >> 1 > self.largest:
            raise self.fault(f"literal {max(literals)} is past the header's largest variable")
        return literals

    def below(self, literal: int) -> int:
        """Read a difference of 7 bits to a byte, and return the literal less that."""
        for shift in range(0, 35, 7):
            if not (byte := self.file.read(1)):
                raise self.fault("the file ends within its gates")
            literal -= (byte[0] & 127) << shift
            if byte[0] < 128 and literal >= 0:
                return literal
        raise self.fault("a gate reads a literal below 0")


def read(path: FileName) -> Reference:
    is_binary = (content := read_bytes(path)).startswith(b"aig")
    lines = _Lines(content if is_binary else read_text(path).encode())
    if not re.fullmatch(r"a[ai]g(\s+[0-9]{1,10}){5,9}", header := lines.text() or ""):
        raise lines.fault("the header must be aag or aig, and five numbers")
    lines.largest, inputs, latches, outputs, gates, *properties = map(int, header.split()[1:])
    if latches or any(properties):
        raise lines.fault("the circuit has latches or properties; it must have no state")
    if gates > MOST_GATES or (is_binary and lines.largest != inputs + gates):
        raise lines.fault(f"the header's counts do not add up, or pass {MOST_GATES:,} gates")
    check_input_count(inputs)
    check_outputs(outputs)
    names = {"i": list(numbered("x", inputs)), "o": list(numbered("z", outputs))}
    wiring = Wiring(names["i"])

    def signal(literal: int) -> Signal:
        wire = wiring.wire(f"literal {literal & -2}", lines.line) if literal > 1 else wiring.false
        return ~wire if literal & 1 else wire

    def define(literal: int, value: Signal) -> None:
        if literal & 1 or not literal:
            raise lines.fault(f"an input or a gate needs an even literal above 0, not {literal}")
        wiring.drive(f"literal {literal}", value, lines.line)

    for at, each in enumerate(wiring.inputs, 1):
        define(2 * at if is_binary else lines.literals(1, "an input's literal")[0], each)
    roots = [signal(*lines.literals(1, "an output's literal")) for _ in range(outputs)]
    for literal in range(2 * inputs + 2, 2 * (inputs + gates) + 2, 2):
        if is_binary:
            lines.line += 1
            b = lines.below(a := lines.below(literal))
        else:
            literal, a, b = lines.literals(3, "a gate's three literals")
        define(literal, wiring.gate(AND, signal(a), signal(b)))
    while (text := lines.text()) and text[0] != "c":
        symbol = re.fullmatch(r"([io])([0-9]{1,10})\s+(.+)", text)
        if not symbol or int(symbol[2]) >= len(names[symbol[1]]):
            raise lines.fault(f"{brief(text)} names no input or output; is the header right?")
        names[symbol[1]][int(symbol[2])] = symbol[3]
    wiring.vocabulary = Wiring(names["i"]).vocabulary
    return Reference(wiring.netlist(names["o"], roots, has_free_inverters=True))
