"""Marks the classes that a checkpoint may hold. A file can name no other."""

from collections.abc import Callable
from typing import Any, NamedTuple

Lengths = Callable[[Any], Any]


class Storable(NamedTuple):
    tag: str
    kind: type
    padded: dict[str, Lengths]


BY_TAG: dict[str, Storable] = {}
BY_KIND: dict[type, Storable] = {}


def storable[Class: type](tag: str, **padded: Lengths) -> Callable[[Class], Class]:
    """For a dataclass, a named tuple or a subclass of tuple.

    The tag and the fields' names are part of the file format. `padded` gives the rows' lengths for
    each array with padding, which is not stored: it holds whatever was in memory before.
    """

    def mark(kind: Class) -> Class:
        BY_TAG[tag] = BY_KIND[kind] = Storable(tag, kind, padded)
        return kind

    return mark
