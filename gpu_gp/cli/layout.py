"""Lay out tables and long programs for a terminal."""

import re
import shutil
import sys

import click

from gpu_gp.programs.vocabulary import QUOTED

INDENT = "  "
_CALL_MARKS = re.compile(rf"{QUOTED}|[(),]")


def table(rows: list[list[str]]) -> str:
    """Align rows in columns, with the first row as a bold header."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([click.style(header, bold=True), *body])


def program(text: str) -> str:
    """Return a program's text, broken into lines if it is too wide for the terminal."""
    if not sys.stdout.isatty():
        return text
    width = shutil.get_terminal_size().columns
    return "\n".join(broken_calls(line, width) for line in text.split("\n"))


def broken_calls(text: str, width: int) -> str:
    """Give each argument of a call that is too wide a line of its own."""
    marks = [mark.start() for mark in _CALL_MARKS.finditer(text) if len(mark[0]) == 1]
    closing, opened = {}, []
    for at in marks:
        if text[at] == "(":
            opened.append(at)
        elif text[at] == ")":
            closing[opened.pop()] = at
    lines, start, indent = [], 0, 1
    broken: list[bool] = []  # for each open call
    for at in marks:
        if text[at] == "(":
            margin = len(INDENT) * (len(broken) + 1)
            is_wide = margin + closing[at] - start + len(broken) + 2 > width
            broken.append(is_wide and margin < width // 2 and all(broken[-1:]))
        if text[at] == ")":
            broken.pop()
        elif broken[-1]:
            lines.append(INDENT * indent + text[start : at + 1].lstrip())
            start, indent = at + 1, len(broken) + 1
    return "\n".join([*lines, INDENT * indent + text[start:].lstrip()])
