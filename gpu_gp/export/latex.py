"""LaTeX for math mode, with amsmath."""

from collections.abc import Sequence

from gpu_gp.export.latex_names import latex_name
from gpu_gp.export.signals import within_length
from gpu_gp.export.stored import StoredFormula, StoredModel
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.parsing import ATOM, BOTH, COMPARISON, POWER, PRODUCT, SIGN, SUM
from gpu_gp.programs.phrase import Phrase, filled
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree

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
_NAMES = {name: f"\\{name}" for name in ("exp", "sin", "cos", "tanh", "min", "max")}
_NAMES |= {"log": r"\ln", "log10": r"\log_{10}"}


def render(model: StoredModel) -> list[str]:
    names = [latex_name(name) for name in model.circuit.outputs]
    if isinstance(model, StoredFormula) and model.classes:
        names = [rf"\operatorname{{logit}} P\left({name}\right)" for name in names]
    formulas = [_formula(tree) for tree in model.circuit.trees]
    if len(names) == 1:
        return [f"{names[0]} = {formulas[0]}"]
    lines = [rf"{name} &= {formula} \\" for name, formula in zip(names, formulas, strict=True)]
    return [r"\begin{aligned}", *lines, r"\end{aligned}"]


def _formula(tree: Tree) -> str:
    vocabulary = tree.vocabulary

    def leaf(token: int) -> Phrase:
        if token >= FIRST_NUMBER:
            digits, _, power = number_text(token_number(token)).partition("e")
            if power:
                return Phrase(rf"{digits} \times 10^{{{int(power)}}}", PRODUCT)
            return Phrase(digits, SIGN if digits[0] == "-" else ATOM)
        if token < FIRST_INPUT:
            return Phrase(latex_name(vocabulary.spelling(token)))
        feature = vocabulary.features[token - FIRST_INPUT]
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
