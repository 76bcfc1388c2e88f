"""Users' names for LaTeX's math mode, in ASCII, so that pdfLaTeX needs no further package."""

import re
import unicodedata

from gpu_gp.names import printable

_GREEK_NAMES = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi"),
    *("Omega", "varsigma", "vartheta", "varphi", "mu"),
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩςϑϕµ", _GREEK_NAMES, strict=True))
_LETTERS = dict(zip("ßæÆœŒøØłŁ", ["ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"], strict=True))
_SYMBOLS = {"·": "cdot", "\N{MULTIPLICATION SIGN}": "times", "±": "pm", "≤": "leq", "≥": "geq"}
_SYMBOLS |= {"∞": "infty", "∂": "partial", "∆": "Delta", "ħ": "hbar", "→": "to", "≈": "approx"}
_CHARACTERS = (
    {character: f"\\{character}" for character in "#$%&_{} "}
    | {"\\": r"\backslash{}", "^": r"\hat{}", "~": r"\sim{}", "°": r"{{}^{\circ}}"}
    | dict.fromkeys("-\N{MINUS SIGN}\N{EN DASH}", r"\text{-}")
    | {character: rf"{{\{name}}}" for character, name in (_GREEK | _SYMBOLS).items()}
    | {character: rf"\text{{\{name}}}" for character, name in _LETTERS.items()}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # noqa: RUF001
)
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde"}
_ACCENTS |= {"\u0304": "bar", "\u0306": "breve", "\u0307": "dot", "\u0308": "ddot"}
_ACCENTS |= {"\u030a": "mathring", "\u030c": "check", "\u20d7": "vec"}
_SCRIPTS = {"<super>": "^", "<sub>": "_"}


def latex_name(name: str) -> str:
    """Write one Latin or Greek letter as a variable, with any digits below it; else upright."""
    name = unicodedata.normalize("NFD", printable(name))
    if found := re.fullmatch(f"([A-Za-z{''.join(_GREEK)}])([0-9]*)", name):
        letter = f"\\{_GREEK[found[1]]}" if found[1] in _GREEK else found[1]
        return f"{letter}_{{{found[2]}}}" if found[2] else letter
    return rf"\mathrm{{{_text(name)}}}"


def _text(decomposed: str) -> str:
    parts: list[str] = []
    for character in decomposed:
        if parts and character in _ACCENTS:
            parts[-1] = rf"\{_ACCENTS[character]}{{{parts[-1]}}}"
        elif parts and character == "\N{COMBINING CEDILLA}" and parts[-1].isalpha():
            parts[-1] = rf"\text{{\c{{{parts[-1]}}}}}"
        else:
            parts.append(_character(character))
    return "".join(parts)


def _character(character: str) -> str:
    """One that LaTeX's standard fonts lack is written as its code point."""
    if character in _CHARACTERS or character.isascii():
        return _CHARACTERS.get(character, character)
    if (plain := unicodedata.normalize("NFKD", character)) == character:
        return rf"\text{{[U+{ord(character):04X}]}}"
    script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])
    return f"{{{{}}{script}{{{_text(plain)}}}}}" if script else _text(plain)
