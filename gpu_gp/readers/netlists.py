"""Read a file that describes a circuit, whatever its format, as a Boolean problem."""

import re
from importlib import import_module

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, counting_leaves, to_words
from gpu_gp.problems.definition import Reference
from gpu_gp.problems.problem import check_input_count
from gpu_gp.readers.files import FileName, circuit_format, text_lines
from gpu_gp.readers.pla import MOST_OUTPUTS, numbered, ports_text, read_pla
from gpu_gp.wording import counted

MOST_TABLE_BITS = 2**27


def read_circuit(path: FileName) -> BooleanProblem:
    """Read a PLA file, a truth table in the IWLS contest's form, or a netlist."""
    if (name := circuit_format(path)) in ("pla", "truth"):
        return read_pla(path) if name == "pla" else _read_truth(path)
    try:
        reference: Reference = import_module(f"gpu_gp.readers.{name}").read(path)
        inputs, outputs = reference.netlist.inputs, reference.netlist.outputs
        check_input_count(len(inputs))
        for names in inputs, outputs:
            if (twice := repeated(names)) is not None:
                raise InputError(f"two ports are called {brief(twice)}")
    except InputError as failure:
        if (message := str(failure)).startswith(f"{path}: "):
            raise
        raise InputError(f"{path}{',' if message.startswith('line') else ':'} {message}") from None
    description = f"{ports_text(inputs, outputs)}, {counted(reference.netlist.size, 'gate')}"
    return BooleanProblem(
        *(str(path), description, inputs, outputs, reference),
        rising_buses=reference.rising_buses,
        method="circuit",
    )


def _read_truth(path: FileName) -> BooleanProblem:
    """Read a line of 2^n digits for each output. The last digit is case 0, and - is either."""
    rows: list[bytes] = []
    for number, line in enumerate(text_lines(path), 1):
        if not (digits := "".join(line.partition("#")[0].split())):
            continue
        size, fault = len(digits), None
        if stray := re.search("[^01-]", digits):
            fault = f"{stray[0]!r} is not 0, 1 or -"
        elif rows and size != len(rows[0]):
            fault = f"it has {size:,} digits, and the first line has {len(rows[0]):,}"
        elif size < 2 or size & size - 1:
            fault = f"it has {counted(size, 'digit')}, and a table needs 2, 4, 8, 16 and so on"
        elif len(rows) == MOST_OUTPUTS or size * (len(rows) + 1) > MOST_TABLE_BITS:
            fault = f"a file can have at most {MOST_OUTPUTS:,} lines and {MOST_TABLE_BITS:,} digits"
        if fault:
            raise InputError(f"{path}, line {number}: {fault}")
        rows.append(digits.encode()[::-1])
    if not rows:
        raise InputError(f"{path}: it has no truth table")
    cells, size = np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1), len(rows[0])
    inputs, outputs = numbered("x", size.bit_length() - 1), numbered("z", len(rows))
    ones, care = to_words(cells == ord("1")), to_words(cells != ord("-"))
    cases = Cases(counting_leaves(len(inputs)), ones, care, size)
    description = f"{ports_text(inputs, outputs)}; a complete table"
    return BooleanProblem(str(path), description, inputs, outputs, cases, method="circuit")
