"""The error and the warning that users see, and the wording that their messages share."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

LISTED_NAMES = 12
SHOWN_CHARACTERS = 60


class InputError(ValueError):
    """An option, a file or a program that the user gave is wrong.

    The message is one line. It names the setting or the place, and where it can, a way out. The
    command line prints it and exits with status 2.
    """


class DataWarning(UserWarning):
    """Some data were left out, changed or not recognised, which can change the result.

    It is issued through `warnings`, so a filter can silence it or turn it into an error.
    """


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's own call."""
    ours = f"{Path(__file__).parent}/", contextlib.__file__.removesuffix(".py")
    warnings.warn(message, DataWarning, skip_file_prefixes=ours)


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`."""
    return InputError(f"unknown {kind} {brief(name)}; {suggestion(name, known)}")


def suggestion(name: object, known: Iterable[str]) -> str:
    """Suggest the known name that is closest to `name`, or else list the known names."""
    by_folded_name = {each.casefold(): each for each in known}
    if closest := get_close_matches(str(name).casefold()[:200], by_folded_name, n=1):
        return f"did you mean {brief(by_folded_name[closest[0]])}?"
    names = list(by_folded_name.values())
    more = ", ..." if len(names) > LISTED_NAMES else ""
    return f"the choices are {', '.join(map(brief, names[:LISTED_NAMES]))}{more}"


def some(values: Iterable[object], most: int = 5) -> str:
    """List the first few of a user's values, for a one-line message."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(brief, values[:most])) + more


def brief(value: object) -> str:
    """Quote a user's value, cut short enough for a one-line message."""
    text = " ".join(repr(value).splitlines())
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "..."


@contextmanager
def using_file(path: object, *malformed: type[Exception]) -> Iterator[None]:
    """Report a failure to use a user's file, or one of the `malformed` errors, as bad input."""
    try:
        yield
    except OSError as failure:
        raise InputError(f"{path}: {failure.strerror or failure}") from failure
    except UnicodeDecodeError as failure:
        raise InputError(
            f"{path}: not {failure.encoding} throughout; save it as UTF-8"
        ) from failure
    except malformed as failure:
        raise InputError(f"{path}: {failure}") from failure


@contextmanager
def reading(source: object, kind: str) -> Iterator[None]:
    """Report any fault in the contents of one of our own files as bad input that names it."""
    try:
        yield
    except InputError as failure:
        raise InputError(f"{source}: {failure}") from failure
    except Exception as failure:  # of JSON, ZIP or NumPy, or a value of the wrong shape
        raise InputError(f"{source}: not a whole {kind} file: {failure}") from failure
