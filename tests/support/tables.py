"""Truth tables for the tests to learn."""

import csv
import io
from itertools import product

import numpy as np


def all_rows(inputs):
    return np.array(list(product([0, 1], repeat=inputs)))


def csv_text(names, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([names, *np.asarray(rows).tolist()])
    return text.getvalue()


def pla_text(inputs, outputs, function):
    """`function` maps the inputs, read as one binary number, to the outputs as another."""
    cubes = (f"{case:0{inputs}b} {function(case):0{outputs}b}\n" for case in range(2**inputs))
    return f".i {inputs}\n.o {outputs}\n{''.join(cubes)}.e\n"


def textbook_multiplexer(address_bits):
    level = [f"d{i}" for i in range(2**address_bits)]
    for bit in range(address_bits):
        level = [f"if(a{bit}, {level[i + 1]}, {level[i]})" for i in range(0, len(level), 2)]
    return level[0]
