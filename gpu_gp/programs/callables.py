"""Trees as Python functions, for a fitness of the user's own."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from gpu_gp.primitives import LIBRARY, OPERANDS, OPERATIONS
from gpu_gp.programs.computing import NUMPY
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, TRUE, token_number
from gpu_gp.programs.tree import Tree, fold

_SCALAR = {name: getattr(math, name, None) for name in LIBRARY}
_SCALAR["where"] = lambda test, yes, no: float(yes if test else no)
# Python's arithmetic is quick on numbers. Where it fails, or gets arrays, NumPy's takes over.
_OPERATION = """
def operation({operands}):
    try:
        return {formula}
    except (ArithmeticError, TypeError, ValueError):
        return with_numpy({operands})
"""


@cache
def _built_in(opcode: int) -> Callable[..., Any]:
    operation = OPERATIONS[opcode]

    @np.errstate(all="ignore")
    def with_numpy(*operands: Any) -> Any:
        return np.asarray(operation.compute(NUMPY, *(np.asarray(x, float) for x in operands)))[()]

    names, operands = _SCALAR | {"with_numpy": with_numpy}, ", ".join(OPERANDS[: operation.arity])
    exec(_OPERATION.format(operands=operands, formula=operation.formula), names)
    return names["operation"]  # type: ignore[return-value]


@dataclass(frozen=True)
class Bindings:
    """What a problem's tokens stand for in Python."""

    inputs: int  # the leaves past these are functions with no arguments
    functions: Mapping[int, Callable[..., Any]]  # the user's, by token
    lazy: frozenset[int]  # those that get their arguments as functions to call

    def function(self, tree: Tree) -> Callable[..., Any]:
        """Compile a tree. Its source holds only names that are made here, and no user's text."""
        if not self.inputs:
            action: Callable[[], Any] = fold(tree.tokens, self._leaf, partial(self._action, tree))
            return action
        names: dict[str, Any] = {}

        def named(value: Any) -> str:
            names[name := f"f{len(names)}"] = value
            return name

        def leaf(token: int) -> str:
            if FIRST_INPUT <= token < FIRST_INPUT + self.inputs:
                return f"x{token - FIRST_INPUT}"
            action = self._leaf(token)
            return f"{named(action)}()" if token in self.functions else named(action())

        def call(token: int, operands: Sequence[str]) -> str:
            if token in self.lazy:
                operands = [x[:-2] if x.endswith("()") else f"lambda: {x}" for x in operands]
            return f"{named(self._callee(tree, token))}({', '.join(operands)})"

        arguments = ", ".join(f"x{at}" for at in range(self.inputs))
        function: Callable[..., Any] = eval(
            f"lambda {arguments}: {fold(tree.tokens, leaf, call)}", names
        )
        return function

    def _callee(self, tree: Tree, token: int) -> Callable[..., Any]:
        if token in self.functions:
            return self.functions[token]
        if macro := tree.vocabulary.macro_of.get(token):
            return Bindings(macro.arity, {}, frozenset()).function(
                Tree(macro.body, tree.vocabulary)
            )
        return _built_in(token)

    def _leaf(self, token: int) -> Callable[[], Any]:
        value = token_number(token) if token >= FIRST_NUMBER else token == TRUE
        return self.functions.get(token, lambda: value)

    def _action(self, tree: Tree, token: int, parts: Sequence[Any]) -> Callable[[], Any]:
        """Join a node of a program with no inputs, which is quicker than compiling any source."""
        function, (a, b, c) = self._callee(tree, token), (*parts, *parts, *parts)[:3]
        if token in self.lazy:
            return partial(function, *parts)
        calls = lambda: function(a()), lambda: function(a(), b()), lambda: function(a(), b(), c())
        return calls[len(parts) - 1]


@dataclass(frozen=True, repr=False, eq=False)
class Program(Tree):
    """A tree that can be called, with a number or an array for each of its problem's inputs.

    Attributes:
        function: The bare Python function. It is a little quicker to call, but gives one number
            where a program that reads no input would give an array.
    """

    bindings: Bindings

    @cached_property
    def function(self) -> Callable[..., Any]:
        return self.bindings.function(self)

    def __call__(self, *inputs: Any) -> Any:
        if np.ndarray not in map(type, inputs):
            return self.function(*inputs)
        with np.errstate(all="ignore"):
            result = self.function(*inputs)
        if type(result) is np.ndarray or self.bindings.functions:
            return result
        return np.full(np.broadcast(*inputs).shape, result, float)

    def __reduce__(self) -> Any:
        return Program, (self.tokens, self.vocabulary, self.bindings)
