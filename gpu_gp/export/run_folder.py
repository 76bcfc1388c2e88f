"""The folder that `--out` keeps: `config.toml`, `model.json` and `history.csv`."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from gpu_gp.engine.progress import Progress, Statistics
from gpu_gp.errors import InputError, using_file
from gpu_gp.export.stored import MODEL_FILE, StoredModel

CONFIG_FILE, HISTORY_FILE = "config.toml", "history.csv"


def check_free(folder: Path) -> None:
    """Before any search, so that a refusal costs nothing."""
    with using_file(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for pattern in MODEL_FILE, CONFIG_FILE, HISTORY_FILE, "seed-*":
            for taken in folder.glob(pattern):
                raise InputError(f"{folder} already holds {taken.name}; choose another out")


def claim(folder: Path, settings: dict[str, Any]) -> None:
    """Creating the config file fails if another process got there first."""
    config = tomli_w.dumps({name: value for name, value in settings.items() if value is not None})
    with using_file(folder / CONFIG_FILE):
        folder.mkdir(exist_ok=True)
        with (folder / CONFIG_FILE).open("x", encoding="utf-8") as file:
            file.write(config)


def keep(folder: Path, model: StoredModel, history: Iterable[Progress]) -> None:
    write_whole(folder / MODEL_FILE, model.to_json())
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerow(["generation", "evaluations", "seconds", "loss", "size", *Statistics._fields])
    for row in history:
        seconds = f"{row.seconds:.4f}"
        table.writerow(
            [row.generation, row.evaluations, seconds, row.loss, row.size, *row.population]
        )
    write_whole(folder / HISTORY_FILE, text.getvalue())


def write_whole(path: Path, text: str) -> None:
    """A reader finds the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    with using_file(path):
        try:
            partial.write_text(text, encoding="utf-8")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
