"""The one reader of table files: a header and its columns, without what stands around them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.errors import InputError, warn
from gpu_gp.names import name_key
from gpu_gp.readers.delimited import DelimitedFile
from gpu_gp.readers.files import FileName
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.spreadsheet import is_spreadsheet, read_sheet
from gpu_gp.readers.table import Table, numbered_names
from gpu_gp.readers.totals import without_totals


def read_table(
    path: FileName,
    options: Roles,
    names: Sequence[str] = (),
    categorical: Iterable[str] = (),
    is_for_answers: bool = False,
) -> Table:
    """`names` and `categorical` are columns of a model that the table is to be applied to.

    If it `is_for_answers`, no row above the last row of data is left out.
    """
    delimiter = None
    if is_spreadsheet(path):
        header, columns, lines = read_sheet(path, options, names)
    elif options.sheet is not None:
        raise InputError(f"sheet is for spreadsheet files, and {path} is none")
    else:
        given = [x for name in options.categorical or () for x in (name, *name.split(","))]
        texts = {name_key(name.strip()) for name in (*given, *categorical)}
        file = DelimitedFile(path, options, names, texts)
        header, delimiter, (columns, lines) = file.header, file.delimiter, file.read()
    if header.has_row_names:
        warn(f"{path}: the first column has no name in the header, and is left out as row names")
    kept, first_output = [], None
    for at, (name, column) in enumerate(zip(header.names, columns, strict=True)):
        if name.strip("|") or column.numbers is not None or set(column.texts) - {"", "|", "||"}:
            kept += [at] if at or not header.has_row_names else []
        elif kept and any(each.strip("|") for each in header.names[at:]):
            first_output = len(kept)
    if not kept:
        raise InputError(f"{path}: there are no rows of data")
    found = tuple(header.names[at] or f"column {at + 1}" for at in kept)
    table = Table(
        str(path),
        numbered_names(len(kept)) if options.no_header else found,
        [replace(columns[at], unit=header.units[at]) for at in kept],
        options,
        lines,
        not options.no_header,
        delimiter,
        first_output,
    )
    return without_totals(_without_empty_rows(table, is_for_answers), is_for_answers)


def _without_empty_rows(table: Table, is_for_answers: bool) -> Table:
    is_empty = np.ones(len(table), np.bool_)
    for column in table.cells:
        if not (is_empty := is_empty & column.is_blank()).any():
            return table
    if is_for_answers and len(table.cells) == 1:
        return table
    if not len(filled := np.flatnonzero(~is_empty)):
        raise InputError(f"{table.source}: there are no rows of data")
    return table.take(slice(filled[-1] + 1) if is_for_answers else filled)
