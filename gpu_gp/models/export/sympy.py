"""One expression that `sympy.sympify` reads; for several outputs, a dictionary of them."""

import re
from collections.abc import Sequence
from functools import partial, partialmethod
from itertools import accumulate
from typing import Any

from gpu_gp.errors import InputError
from gpu_gp.models.export._gates import within_length
from gpu_gp.models.model import Model
from gpu_gp.primitives import LIBRARY, OPERANDS, OPERATIONS, evaluate
from gpu_gp.programs.infix import Phrase, call, filled
from gpu_gp.programs.parsing import ATOM, POWER, PRODUCT, SIGN, SUM
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree

MOST_BRACKETS = 150  # Python's parser stops at 200
# SymPy has its own words for these, which spare writing an operand twice.
_OWN_WORDS = {"square": "pow(a, 2)", "min": "Min(a, b)", "max": "Max(a, b)"}


class _Text(Phrase):
    """SymPy source that overloads the operators, so running a formula on it writes it down."""

    @classmethod
    def of(cls, value: Any) -> "_Text":
        if isinstance(value, cls):
            return value
        return cls(repr(value), SIGN if repr(value)[0] == "-" else ATOM)

    def _infix(self, sign: str, binding: int, other: Any) -> "_Text":
        left, right = self.within(binding + (binding == POWER)), self.of(other).within(binding + 1)
        return _Text(filled(f"@{sign}@", left, right), binding)

    def _relate(self, name: str, other: Any) -> "_Text":
        return _call(name, self, other)

    def __rtruediv__(self, other: Any) -> "_Text":
        return self.of(other)._infix("/", PRODUCT, self)

    def __neg__(self) -> "_Text":
        return _Text(filled("-@", self.within(POWER)), SIGN)

    def __invert__(self) -> "_Text":
        return _call("Not", self)

    __add__, __sub__ = partialmethod(_infix, " + ", SUM), partialmethod(_infix, " - ", SUM)
    __mul__, __truediv__ = partialmethod(_infix, "*", PRODUCT), partialmethod(_infix, "/", PRODUCT)
    __lt__, __le__ = partialmethod(_relate, "Lt"), partialmethod(_relate, "Le")
    __gt__, __ge__ = partialmethod(_relate, "Gt"), partialmethod(_relate, "Ge")
    __and__, __or__ = partialmethod(_relate, "And"), partialmethod(_relate, "Or")
    __xor__ = partialmethod(_relate, "Xor")
    __eq__: Any = partialmethod(_relate, "Eq")


def _call(name: str, *arguments: Any) -> _Text:
    return _Text(call(name, *(_Text.of(each).text for each in arguments)))


def _where(condition: _Text, yes: Any, no: Any) -> _Text:
    return _call("Piecewise", _call("", yes, condition), _call("", no, True))


_SYMPY = {name: partial(_call, name) for name in (*LIBRARY, "Min", "Max")} | {
    "where": _where,
    "fabs": partial(_call, "Abs"),
    "log10": lambda a: _call("log", a, 10),
    "pow": lambda a, b: _Text.of(a)._infix("**", POWER, b),
}


def _wrapped(a: _Text) -> _Text:
    """Wrap to 64 bits. Sums and products need this only at the end, as they respect remainders."""
    is_symbol = a.text.startswith("Symbol(") and a.binding == ATOM
    return a if is_symbol else _call("Mod", a + 2**63, 2**64) - 2**63


def _quotient(a: _Text, b: _Text) -> _Text:
    ratio = _wrapped(a) / _wrapped(b)
    return _Text.of(_call("sign", ratio) * _call("floor", _call("Abs", ratio)))


_INTEGERS = {"quotient": _quotient, "magnitude": lambda a: _call("Abs", _wrapped(a))}


def render(model: Model) -> list[str]:
    texts = [_expression(tree) for tree in model.forest.trees]
    pairs = zip(model.forest.outputs, texts, strict=True)
    return texts if len(texts) == 1 else ["{" + ", ".join(f"{n!a}: {x}" for n, x in pairs) + "}"]


def _expression(tree: Tree) -> str:
    vocabulary = tree.vocabulary

    def leaf(token: int) -> _Text:
        if token >= FIRST_NUMBER:
            return _Text.of((int if vocabulary.is_integer else float)(token_number(token)))
        if not (feature := vocabulary.feature_of(token)):
            bit = str(token - FIRST_LEAF)
            return _Text(bit if vocabulary.is_numeric else vocabulary.spelling(token))
        name = vocabulary.spelling(token) if feature.test else vocabulary.inputs[feature.input]
        return _Text(f"Symbol({name!a})")

    def node(opcode: int, operands: Sequence[_Text]) -> _Text:
        operation = OPERATIONS[opcode]
        for each in operands:
            within_length(each.text)
        if not vocabulary.is_numeric:
            return _call("ITE", *operands) if operation.name == "if" else operation.apply(*operands)
        if vocabulary.is_integer and operation.name != "square":
            return _Text.of(operation.on_integers(_INTEGERS, *operands))
        formula = _OWN_WORDS.get(operation.name, operation.plain)
        return _Text.of(evaluate(formula, _SYMPY, **dict(zip(OPERANDS, operands, strict=False))))

    root = tree.expand(leaf, node)
    text = str(within_length((_wrapped(root) if vocabulary.is_integer else root).text))
    brackets = re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|([()])""", text)
    depths = accumulate({"(": 1, ")": -1}.get(each, 0) for each in brackets)
    if max(depths, default=0) > MOST_BRACKETS:
        raise InputError("this model nests too deeply for SymPy to read; export it as python")
    return text
