"""A formula's text as it is built from the leaves up, in time that grows with its length alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from gpu_gp.programs.parsing import ATOM

MOST_COPIED = 1000  # characters
type Text = str | Rope


class Rope:
    """Long text, kept in parts so that no ancestor in a deep tree copies it."""

    __slots__ = "_length", "_parts", "_start"

    def __init__(self, parts: Sequence[Text]) -> None:
        self._parts, self._length, first = parts, sum(map(len, parts)), next(filter(None, parts))
        self._start: str = first if isinstance(first, str) else first._start

    def __len__(self) -> int:
        return self._length

    def __str__(self) -> str:
        pieces, waiting = [], list(self._parts)
        while waiting:
            if isinstance(last := waiting.pop(), str):
                pieces.append(last)
            else:
                waiting += last._parts
        return "".join(reversed(pieces))

    def startswith(self, prefix: str) -> bool:
        """Of its first part."""
        return self._start.startswith(prefix)


def filled(template: str, *texts: Text) -> Text:
    """With a text in place of each @."""
    first, *gaps = template.split("@")
    parts = [first, *chain.from_iterable(zip(texts, gaps, strict=True))]
    return Rope(parts) if sum(map(len, texts)) > MOST_COPIED else "".join(map(str, parts))


def call(name: str, *arguments: Text) -> Text:
    return filled(f"{name}({', '.join('@' * len(arguments))})", *arguments)


@dataclass(slots=True, eq=False)
class Phrase:
    text: Text
    binding: int = ATOM

    def within(self, binding: int, brackets: str = "(@)") -> Text:
        """As the operand of something that binds this tightly."""
        return self.text if self.binding >= binding else filled(brackets, self.text)
