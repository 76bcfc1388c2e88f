"""Match users' names and categories, find repeats, and show them safely."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from unicodedata import normalize

from gpu_gp.errors import InputError, brief, suggestion


def match_names(wanted: Iterable[str], available: Sequence[str], kind: str) -> list[int]:
    """Return the position of each wanted name. Case counts only where it tells names apart."""
    wanted = list(wanted)
    exact = {name: at for at, name in enumerate(available)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        loose.setdefault(name_key(name), []).append(exact[name])
    places = []
    for name in wanted:
        found = [exact[name]] if name in exact else loose.pop(name_key(name), [])
        if len(found) != 1:
            taken = set(wanted)
            spare = [other for other in available if other not in taken]
            hint = f"; {suggestion(name, spare)}" if spare else ""
            raise InputError(f"no {kind} {brief(name)}{hint}")
        places += found
    return places


def split_names(given: Iterable[str], known: Container[str]) -> list[str]:
    """Split what an option lists at its commas, except where a known name holds one."""
    parts = ([name] if name in known else name.split(",") for name in given)
    return [name.strip() for part in parts for name in part]


def name_key(name: str) -> str:
    """Return a key that ignores letter case, and how an accent is encoded."""
    return normalize("NFC", name).casefold()


def repeated(names: Iterable[str]) -> str | None:
    """Return the name that occurs most often, if any occurs twice."""
    return next((name for name, count in Counter(names).most_common(1) if count > 1), None)


def category_key(text: str) -> str:
    """Return one key for Male, male and "MALE.", but not for codes such as Aa and AA."""
    text = normalize("NFKC", text)
    word = text.removesuffix(".")
    is_word = len(word) > 2 or word.lower() == "no"
    spellings = word.lower(), word.upper(), word.title(), word.capitalize()
    return word.lower() if is_word and word in spellings else text


def bit_of(text: str) -> int | None:
    """Return 0 or 1 for a usual spelling of false or true, and otherwise None."""
    falses = "0", "0.0", "false", "no", "f", "n", "l", "low", "lo", "off"
    trues = "1", "1.0", "true", "yes", "t", "y", "h", "high", "hi", "on"
    return 0 if text.lower() in falses else 1 if text.lower() in trues else None


def category_places(texts: Sequence[str], categories: Sequence[str], exact_case: bool) -> list[int]:
    """Return each text's position among a model's categories, or -1.

    Another spelling counts if it can mean only one of them: MALE for male, 1.0 for 1, 1 for yes.
    """
    are_bits = len(categories) == 2 and set(map(bit_of, categories)) == {0, 1}

    def key(text: str) -> object:
        if are_bits and bit_of(text) is not None:
            return bit_of(text)
        text = re.sub(r"^([-+]?\d+)\.0*$", r"\1", normalize("NFC", text))
        return text if exact_case else category_key(text)

    exact, loose = {each: at for at, each in enumerate(categories)}, {}
    for at, each in enumerate(map(key, categories)):
        loose[each] = -1 if each in loose else at
    return [exact[text] if text in exact else loose.get(key(text), -1) for text in texts]


def printable(text: str) -> str:
    """Replace each character that a terminal might obey with a space."""
    return "".join(each if each.isprintable() else " " for each in text)
