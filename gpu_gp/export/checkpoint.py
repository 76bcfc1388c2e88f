"""`checkpoint.npz`: all that a run needs to go on, besides its problem and its settings."""

from typing import Any

from gpu_gp.engine.history import History
from gpu_gp.engine.loop import State
from gpu_gp.export.archive import Archive, archived
from gpu_gp.programs.vocabulary import Vocabulary

KIND = "checkpoint"


def checkpoint_of(
    identity: str,
    seconds: float,
    history: History,
    state: State[Any] | None,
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
        return History.restored(self.part("history", self.part("vocabulary")))

    def state(self, *given: object) -> State[Any] | None:
        state: State[Any] | None = self.part("state", *given)
        return state
