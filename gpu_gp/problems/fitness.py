"""A problem that a user's own function scores, and the Python functions that programs may call."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.primitives import OPERANDS, OPERATIONS
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.callables import Bindings, Program
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, TRUE
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import PLAIN_NAME, RESERVED, Encoding, Macro, Signatures, Vocabulary

ARITHMETIC = "add", "sub", "mul", "pdiv"


@dataclass(frozen=True)
class Function:
    """A Python function that the programs of `Problem.from_fitness` may call.

    Args:
        function: It takes up to three arguments. One that takes none is a leaf of the trees.
        name: What programs call it. By default it is the function's own name.
        takes: The type of each argument. A type is any label, such as `float`, `bool` or `"move"`.
            By default each argument with no default value is a `float`.
        gives: The type of its result.
        lazy: Whether each argument comes as a function of nothing, which runs it when called.

    Raises:
        InputError: It has no plain name of its own, or takes over three arguments.
    """

    function: Callable[..., Any]
    name: str = ""
    takes: Sequence[Hashable] | None = None
    gives: Hashable = float
    lazy: bool = False

    def __post_init__(self) -> None:
        name, takes = self.name or getattr(self.function, "__name__", ""), self.takes
        if not (callable(self.function) and PLAIN_NAME.fullmatch(name)) or name in RESERVED:
            raise InputError(
                f"a function needs a plain name that no built-in has, not {brief(name)}; "
                "give one with gpu_gp.Function(function, name)"
            )
        if takes is None:
            parameters = inspect.signature(self.function).parameters.values()
            takes = [
                float for x in parameters if x.default is x.empty and x.kind < x.VAR_POSITIONAL
            ]
        if len(takes) > len(OPERANDS):
            raise InputError(f"{name} takes {len(takes)} arguments, and the most is 3")
        vars(self).update(name=name, takes=tuple(takes))


@dataclass(frozen=True, eq=False)
class FitnessProblem(BaseProblem):
    """Its `inputs` are the programs' arguments, and then its functions of no arguments."""

    fitness: Callable[[Any], Any] | None  # None where the user asks for programs and tells scores
    arguments: tuple[Hashable, ...]  # the type of each
    gives: Hashable
    named_functions: tuple[str, ...]  # built in, or formulas
    python_functions: tuple[Function, ...]
    constants: tuple[float, float] | list[float] | None  # a range, or the only values
    is_batch: bool
    workers: Any
    macros: tuple[Macro, ...] = field(default=(), repr=False)

    task, size, has_cases = "fitness", 0, False

    @classmethod
    def of(
        cls,
        fitness: Callable[[Any], Any] | None,
        inputs: Iterable[str] | Mapping[str, Hashable],
        functions: Iterable[Any] | str | None,
        **options: Any,
    ) -> "FitnessProblem":
        inputs = inputs.split(",") if isinstance(inputs, str) else inputs
        names = list(inputs)
        given: list[Any] = (
            [functions] if isinstance(functions, str) else list(functions or ARITHMETIC)
        )
        own = [x if isinstance(x, Function) else Function(x) for x in given if _is_python(x)]
        if not all(isinstance(name, str) and name for name in names):
            raise InputError(f"inputs must be names, not {brief(inputs)}")
        if (twice := repeated(names + [each.name for each in own])) is not None:
            raise InputError(f"two inputs or functions are called {twice!r}")
        return cls(
            name=getattr(fitness, "__name__", "fitness"),
            description="a fitness of your own",
            inputs=(*names, *(each.name for each in own if not each.takes)),
            outputs=("output",),
            fitness=fitness,
            arguments=tuple(inputs[x] if isinstance(inputs, Mapping) else float for x in names),
            named_functions=tuple(str(each) for each in given if not _is_python(each)),
            python_functions=tuple(own),
            **options,
        )

    def default_functions(self, preset: str) -> tuple[str, ...]:
        return self.named_functions

    def least_losses(self, loss: object) -> list[float]:
        return [-float("inf")]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        calls = (Macro(x.name, "", len(x.takes), ()) for x in self.python_functions if x.takes)
        known = Vocabulary(self.inputs, (Encoding(),) * len(self.inputs), self.macros)
        known = known.knowing(list(calls))
        kinds = {"n": float, "b": bool}
        table: dict[int, tuple[tuple[Hashable, ...], Hashable]] = {
            opcode: (tuple(kinds[each] for each in x.takes), kinds[x.gives])
            for opcode, x in enumerate(OPERATIONS)
        }
        table |= {token: ((float,) * x.arity, float) for token, x in known.macro_of.items()}
        own = {FIRST_INPUT + at: ((), kind) for at, kind in enumerate(self.arguments)}
        own |= {known.tokens[x.name]: (x.takes, x.gives) for x in self.python_functions}  # type: ignore[misc]
        if {self.gives, *(x for takes, gives in own.values() for x in (*takes, gives))} == {float}:
            return known
        table |= own | dict.fromkeys((FALSE, TRUE), ((), bool))
        return Vocabulary(
            known.inputs, known.encodings, known.macros, False, Signatures(table, self.gives)
        )

    @cached_property
    def bindings(self) -> Bindings:
        own = {self.vocabulary.tokens[each.name]: each for each in self.python_functions}
        lazy = frozenset(token for token, each in own.items() if each.lazy)
        return Bindings(len(self.arguments), {at: x.function for at, x in own.items()}, lazy)

    def program(self, program: Tree | str) -> Program:
        """Return a tree or its text as a program that can be called."""
        if isinstance(program, Tree):
            return Program(program.tokens, program.vocabulary, self.bindings)
        return self.program(Tree.read(program, self.vocabulary))


def _is_python(function: Any) -> bool:
    return isinstance(function, Function) or callable(function)
