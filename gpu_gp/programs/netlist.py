"""A Boolean program whose gates can share their results, and its text."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from gpu_gp.errors import InputError
from gpu_gp.primitives import CONSTANTS, NOT, OPERATIONS
from gpu_gp.programs.tokens import FIRST_LEAF, MOST_NODES
from gpu_gp.programs.tree import Forest, Gate, Tree
from gpu_gp.programs.vocabulary import Vocabulary, spell


class Netlist(Forest):
    """Gates in an order that can run. It stands for a forest, whose trees are unfolded on request.

    Signals count false, true and the inputs, and then the gates. Each gate leads to an output.
    """

    gates: list[Gate]
    roots: list[int]  # each output's signal
    has_free_inverters: bool  # then `not` counts as no gate and no level
    _vocabulary: Vocabulary

    def __init__(
        self,
        vocabulary: Vocabulary,
        outputs: Sequence[str],
        gates: list[Gate],
        roots: list[int],
        has_free_inverters: bool = False,
    ) -> None:
        vars(self).update(_vocabulary=vocabulary, outputs=tuple(outputs), gates=gates, roots=roots)
        vars(self).update(has_free_inverters=has_free_inverters)

    @classmethod
    def of(cls, forest: Forest) -> "Netlist":
        """Return a forest's distinct gates as a netlist."""
        if isinstance(forest, Netlist):
            return forest
        return cls(forest.vocabulary, forest.outputs, *forest.netlist())

    def __eq__(self, other: object) -> bool:
        """Compare the texts, which do not depend on the order of the gates."""
        if not isinstance(other, Netlist) or len(other.gates) != len(self.gates):
            return False
        return (other.inputs, other.outputs, str(other)) == (self.inputs, self.outputs, str(self))

    def __hash__(self) -> int:
        return hash(self.outputs)

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary

    @property
    def first_gate(self) -> int:
        return len(CONSTANTS) + len(self.inputs)

    @cached_property
    def size(self) -> int:
        """The number of gates."""
        return sum(self._counts(opcode) for opcode, _ in self.gates)

    @property
    def gate_count(self) -> int:
        return self.size

    @cached_property
    def levels(self) -> list[int]:
        """For each signal, the most gates on a path from an input."""
        levels = [0] * self.first_gate
        for opcode, operands in self.gates:
            levels.append(self._counts(opcode) + max(levels[each] for each in operands))
        return levels

    @property
    def depth(self) -> int:
        return max(self.levels[root] for root in self.roots)

    def _counts(self, opcode: int) -> bool:
        return opcode != NOT or not self.has_free_inverters

    def netlist(self) -> tuple[list[Gate], list[int]]:
        return self.gates, self.roots

    def values[Value](self, leaves: Sequence[Value], outputs: Sequence[int]) -> list[Value]:
        """Compute only what these outputs need, and let go of each value after its last use."""
        roots, known = [self.roots[each] for each in outputs], dict(enumerate(leaves))
        uses = self._uses(roots)
        for signal, (opcode, operands) in enumerate(self.gates, self.first_gate):
            if signal in uses:
                known[signal] = OPERATIONS[opcode].apply(*(known[each] for each in operands))
                for each in operands:
                    uses[each] -= 1
                    if not uses[each]:
                        del known[each]
        return [known[root] for root in roots]

    def _uses(self, roots: Sequence[int]) -> Counter[int]:
        """Count how often the roots, and the gates that they need, read each signal."""
        uses, first = Counter(roots), self.first_gate
        for at in range(max(roots) - first, -1, -1):
            if first + at in uses:
                for each in self.gates[at][1]:
                    uses[each] += 1
        return uses

    def of_output(self, output: int) -> "Netlist":
        """Return the gates that one output needs, or its tree's if those are all distinct."""
        first, root = self.first_gate, self.roots[output]
        kept = [each for each in sorted(self._uses([root])) if each >= first]
        places = {signal: at for at, signal in enumerate([*range(first), *kept])}
        gates = [self.gates[each - first] for each in kept]
        gates = [(opcode, tuple(places[x] for x in operands)) for opcode, operands in gates]
        name = self.outputs[output]
        return Netlist(self.vocabulary, [name], gates, [places[root]], self.has_free_inverters)

    @cached_property
    def unfolded_sizes(self) -> list[int]:
        """The nodes of each output's tree, or one more than a tree may have."""
        sizes = [1] * self.first_gate
        for _, operands in self.gates:
            sizes.append(min(1 + sum(sizes[each] for each in operands), MOST_NODES + 1))
        return [sizes[root] for root in self.roots]

    def tree(self, output: int) -> Tree:
        if self.unfolded_sizes[output] > MOST_NODES:
            raise InputError(
                f"as a tree, this circuit would have over {MOST_NODES:,} nodes; "
                "use its program, or export it as python, c or a netlist"
            )
        tokens, waiting, first = [], [self.roots[output]], self.first_gate
        while waiting:
            signal = waiting.pop()
            opcode, operands = self.gates[signal - first] if signal >= first else (None, ())
            tokens.append(FIRST_LEAF + signal if opcode is None else opcode)
            waiting += operands
        return Tree(tuple(reversed(tokens)), self.vocabulary)

    @cached_property
    def trees(self) -> tuple[Tree, ...]:
        return tuple(map(self.tree, range(len(self.outputs))))

    def _depth_first(self) -> dict[int, None]:
        """Order the gates as a walk from the outputs finishes them."""
        first, waiting, done = self.first_gate, self.roots[::-1], dict[int, None]()
        while waiting:
            operands = self.gates[waiting[-1] - first][1] if waiting[-1] >= first else ()
            if missing := [each for each in operands if each >= first and each not in done]:
                waiting += reversed(missing)
            elif (signal := waiting.pop()) >= first:
                done[signal] = None
        return done

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """Give a line and a name to each gate that is read more than once, except an inverter."""
        first, prefix = self.first_gate, "n"
        while any(x.lower().rstrip("0123456789") == prefix for x in (*self.inputs, *self.outputs)):
            prefix += "_"
        uses, lines = self._uses(self.roots), list[str]()
        texts = {at: self.vocabulary.spelling(FIRST_LEAF + at) for at in range(first)}
        for signal, (opcode, operands) in reversed(list(enumerate(self.gates, first))):
            if opcode == NOT:
                uses[operands[0]] += uses[signal] - 1

        def read(signal: int) -> str:
            return texts[signal] if uses[signal] > 1 or signal < first else texts.pop(signal)

        for signal in self._depth_first():
            opcode, operands = self.gates[signal - first]
            texts[signal] = f"{OPERATIONS[opcode].name}({', '.join(map(read, operands))})"
            if uses[signal] > 1 and opcode != NOT:
                lines.append(f"{prefix}{len(lines) + 1} = {texts[signal]}")
                texts[signal] = f"{prefix}{len(lines)}"
        if not lines and len(self.roots) == 1:
            return texts[self.roots[0]]
        pairs = zip(self.outputs, self.roots, strict=True)
        return "\n".join([*lines, *(f"{spell(name)} = {texts[root]}" for name, root in pairs)])
