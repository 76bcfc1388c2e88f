"""`checkpoint.npz`: all that a run needs to go on, besides its problem and its settings."""

from typing import Any

import numpy as np

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.engine.loop import RunState
from gpu_gp.errors import InputError, reading
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.storage.archive import Archive, archived

KIND = "checkpoint"


def checkpoint_of(
    identity: str,
    seconds: float,
    history: History,
    state: RunState[Any] | None,
    vocabulary: Vocabulary,
    *given: object,
) -> bytes:
    """`given` are those parts of the state that follow from the problem and the settings."""
    parts = {"identity": identity, "seconds": seconds, "vocabulary": vocabulary}
    parts |= {"history": history.stored(), "state": state}
    return archived(KIND, parts, [vocabulary, *given])


class Checkpoint(Archive):
    def __init__(self, content: bytes, source: object = KIND) -> None:
        super().__init__(KIND, content, source)
        self.content = content

    @property
    def identity(self) -> str:
        return str(self.part("identity"))

    @property
    def seconds(self) -> float:
        return float(self.part("seconds"))

    def history(self) -> History:
        stored = self.part("history", self.part("vocabulary"))
        with reading(self.source, KIND):
            table = stored["table"]
            is_table = table.dtype == np.float64 and table.shape[1:] == (len(COLUMNS),)
            if not (is_table and table[0, 0] == 0 and (np.diff(table[:, 0]) >= 1).all()):
                raise InputError("its history is damaged")
            return History.restored(stored)

    def state(self, *given: object) -> RunState[Any] | None:
        state: RunState[Any] | None = self.part("state", *given)
        return state
