"""Finding users' names among a file's or a model's."""

from collections.abc import Iterable, Sequence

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
            spare = [other for other in available if other not in wanted]
            hint = f"; {way_out(name, spare)}" if spare else ""
            raise InputError(f"no {kind} {brief(name)}{hint}")
        places += found
    return places
