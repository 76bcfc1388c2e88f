"""Users' names: matching them, finding repeats, and showing them safely."""

from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from gpu_gp.errors import InputError, brief, way_out


def match_names(wanted: Iterable[str], available: Sequence[str], kind: str) -> list[int]:
    """Where each wanted name stands. Letter case counts only where it tells names apart."""
    wanted = list(wanted)
    exact = {name: at for at, name in enumerate(available)}
    loose: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        loose.setdefault(name.casefold(), []).append(exact[name])
    places = []
    for name in wanted:
        found = [exact[name]] if name in exact else loose.pop(name.casefold(), [])
        if len(found) != 1:
            taken = set(wanted)
            spare = [other for other in available if other not in taken]
            hint = f"; {way_out(name, spare)}" if spare else ""
            raise InputError(f"no {kind} {brief(name)}{hint}")
        places += found
    return places


def repeated(names: Iterable[str]) -> str | None:
    """The name that occurs most often, if any occurs twice."""
    return next((name for name, count in Counter(names).most_common(1) if count > 1), None)


def category_key(text: str) -> str:
    """Equal for Male, male and "MALE.", but not for codes such as Aa and AA, or mW and MW."""
    text = normalize("NFKC", text)
    word = text.removesuffix(".")
    is_word = len(word) > 2 or word.lower() == "no"
    spellings = word.lower(), word.upper(), word.title(), word.capitalize()
    return word.lower() if is_word and word in spellings else text


def printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
