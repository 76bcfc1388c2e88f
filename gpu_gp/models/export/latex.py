"""LaTeX for math mode with amsmath, all in ASCII so that pdfLaTeX needs no further package."""

import re
import unicodedata
from collections.abc import Sequence

from gpu_gp.models.export._gates import within_length
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.programs.infix import SPELLINGS, Phrase, filled, short_number
from gpu_gp.programs.parsing import ATOM, BOTH, COMPARISON, POWER, PRODUCT, SIGN, SUM
from gpu_gp.programs.tokens import FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree

_GREEK_NAMES = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi"),
    *("Omega", "varsigma", "vartheta", "varphi", "mu"),
)
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩςϑϕµ", _GREEK_NAMES, strict=True))
_LETTER = "|".join([*_GREEK_NAMES, "hbar", *_GREEK, "[A-Za-z]"])
_VARIABLE = re.compile(f"({_LETTER})(?:_?([0-9]*)|_([A-Za-z0-9{''.join(_GREEK)}]+))")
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
    """Write a Latin or Greek letter as a variable, with digits or what follows `_` below it."""
    name = unicodedata.normalize("NFD", printable(name))
    if found := _VARIABLE.fullmatch(name):
        letter, below = _GREEK.get(found[1], found[1]), found[2] or found[3]
        letter = f"\\{letter}" if len(letter) > 1 else letter
        below = below if not below or below.isdigit() else latex_name(below)
        return f"{letter}_{{{below}}}" if below else letter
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
    """Write one character, as its code point if LaTeX's standard fonts lack it."""
    if character in _CHARACTERS or character.isascii():
        return _CHARACTERS.get(character, character)
    if (plain := unicodedata.normalize("NFKD", character)) == character:
        return rf"\text{{[U+{ord(character):04X}]}}"
    script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])
    return f"{{{{}}{script}{{{_text(plain)}}}}}" if script else _text(plain)


_BRACKETS = r"\left(@\right)"
# A template, how tightly it binds, and how tightly each operand must.
_FORMS: dict[str, tuple[str, int, tuple[int, ...]]] = {
    "add": ("@ + @", SUM, (SUM, PRODUCT)),
    "sub": ("@ - @", SUM, (SUM, PRODUCT)),
    "mul": (r"@ \cdot @", PRODUCT, (PRODUCT, POWER)),
    "div": (r"\frac{@}{@}", POWER, (0, 0)),
    "inv": (r"\frac{1}{@}", POWER, (0,)),
    "neg": ("-@", SIGN, (POWER,)),
    "square": ("{@}^{2}", POWER, (ATOM,)),
    "pow": ("{@}^{@}", POWER, (ATOM, 0)),
    "exp10": ("10^{@}", POWER, (0,)),
    "sqrt": (r"\sqrt{@}", POWER, (0,)),
    "abs": (r"\left|@\right|", ATOM, (0,)),
    "not": (r"\lnot @", SIGN, (SIGN,)),
    "if": (r"\begin{cases} @ & \text{if } @ \\ @ & \text{otherwise} \end{cases}", 0, (0, 0, 0)),
}
_FORMS |= {
    name: (rf"\left[@ {sign} @\right]", ATOM, (COMPARISON + 1,) * 2)
    for name, sign in {"gt": ">", "lt": "<", "ge": r"\geq", "le": r"\leq"}.items()
} | {
    name: (f"@ {sign} @", BOTH, (BOTH + 1,) * 2)
    for name, sign in {"and": r"\land", "or": r"\lor", "xor": r"\oplus"}.items()
}
_NAMES = {name: f"\\{name}" for name in ("exp", "sin", "cos", "tan", "tanh", "min", "max")}
_NAMES |= {"log": r"\ln", "log10": r"\log_{10}", "atan": r"\arctan"}


def render(model: Model) -> list[str]:
    names = [latex_name(name) for name in model.forest.outputs]
    if isinstance(model, FormulaModel) and model.classes:
        names = [rf"\operatorname{{logit}} P\left({name}\right)" for name in names]
    formulas = [_formula(tree) for tree in model.shown.trees]
    if len(names) == 1:
        return [f"{names[0]} = {formulas[0]}"]
    lines = [rf"{name} &= {formula} \\" for name, formula in zip(names, formulas, strict=True)]
    return [r"\begin{aligned}", *lines, r"\end{aligned}"]


def _formula(tree: Tree) -> str:
    vocabulary = tree.vocabulary

    def leaf(token: int) -> Phrase:
        if exact := SPELLINGS.get(token):
            above, _, below = (
                exact.lstrip("-").replace("*", "").replace("pi", r"\pi").partition("/")
            )
            text = rf"\frac{{{above}}}{{{below.strip('()')}}}" if below else above
            return (
                Phrase(f"-{text}", SIGN)
                if exact[0] == "-"
                else Phrase(text, PRODUCT if text[0].isdigit() else POWER)
            )
        if token >= FIRST_NUMBER:
            digits, _, power = short_number(token_number(token)).partition("e")
            if power:
                return Phrase(rf"{digits} \times 10^{{{int(power)}}}", PRODUCT)
            return Phrase(digits, SIGN if digits[0] == "-" else ATOM)
        if not (feature := vocabulary.feature_of(token)):
            return Phrase(latex_name(vocabulary.spelling(token)))
        name = latex_name(vocabulary.inputs[feature.input])
        if feature.test == "is":
            return Phrase(rf"\left[{name} = {latex_name(vocabulary.category(feature))}\right]")
        return Phrase(rf"\left[{name} \text{{ is missing}}\right]" if feature.test else name)

    def node(opcode: int, operands: Sequence[Phrase]) -> Phrase:
        name = vocabulary.spelling(opcode)
        call = _NAMES.get(name, rf"\operatorname{{{name}}}")
        call += _BRACKETS.replace("@", ", ".join("@" * len(operands)))
        template, binding, needs = _FORMS.get(name, (call, ATOM, (0,) * len(operands)))
        texts = [each.within(need, _BRACKETS) for each, need in zip(operands, needs, strict=True)]
        if name == "if":
            texts[:2] = texts[1], texts[0]
        return Phrase(within_length(filled(template, *texts)), binding)

    return str(tree.expand(leaf, node).text)
