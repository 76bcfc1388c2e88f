"""Read structural Verilog, which slang parses and elaborates, as a netlist."""

import operator
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NoReturn

import pyslang
from pyslang import ast, parsing, syntax

from gpu_gp.errors import InputError, brief, some
from gpu_gp.names import printable
from gpu_gp.primitives import IF, OPCODES
from gpu_gp.problems.definition import Reference
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.wiring import Signal, Wiring
from gpu_gp.readers.files import FileName, read_text
from gpu_gp.readers.pla import check_outputs

Bus = list[Signal]  # the least significant bit first
GATES = {"and": "and", "or": "or", "xor": "xor", "nand": "and", "nor": "or", "xnor": "xor"}
BITWISE = {"BinaryAnd": operator.and_, "BinaryOr": operator.or_, "BinaryXor": operator.xor}
HARMLESS = {"Port", "Parameter", "Genvar", "EmptyMember", "TypeAlias", "SpecifyBlock", "Specparam"}


def read(path: FileName) -> Reference:
    sources, compilation = pyslang.SourceManager(), ast.Compilation()
    options = parsing.PreprocessorOptions()
    options.maxIncludeDepth = 0  # a file may not have us read other files
    options.languageVersion = pyslang.LanguageVersion.v1364_2005
    if ".sv" in str(path).lower()[-6:]:
        options.languageVersion = pyslang.LanguageVersion.v1800_2023
    lexing = parsing.LexerOptions()
    lexing.languageVersion = options.languageVersion
    tree = syntax.SyntaxTree.fromText(
        read_text(path), sources, options=pyslang.Bag([options, lexing])
    )
    compilation.addSyntaxTree(tree)
    engine = pyslang.DiagnosticEngine(sources)
    for each in compilation.getAllDiagnostics():
        if engine.getSeverity(each.code, each.location).name in ("Error", "Fatal"):
            cause = printable(engine.formatMessage(each))
            raise InputError(f"line {sources.getLineNumber(each.location)}: {cause}")
    if len(tops := compilation.getRoot().topInstances) != 1:
        found = some(each.name for each in tops) or "none"
        raise InputError(f"it needs one module that no other uses, and has {found}")
    try:
        return _Module(tops[0], sources).reference()
    except RecursionError:
        raise InputError("an expression is nested too deeply; give its parts names") from None


class _Module:
    """The top module, flattened into wires that are named by their path and bit."""

    def __init__(self, top: Any, sources: Any) -> None:
        self.top, self.sources, self.line = top, sources, 1
        self.ports = {"In": list[Any](), "Out": list[Any]()}
        for port in top.body.portList:
            self.line = sources.getLineNumber(port.location)
            if port.kind.name != "Port" or port.direction.name not in self.ports:
                raise self.fault(f"port {brief(port.name)} must be a plain input or output")
            self.ports[port.direction.name].append(port.internalSymbol or self.refuse(port))
        self.port_paths = {x.hierarchicalPath for side in self.ports.values() for x in side}
        self.inputs, self.outputs = (
            [bit for each in ports for bit in self.names(each)] for ports in self.ports.values()
        )
        check_outputs(len(self.outputs))
        self.wiring = Wiring(self.inputs)

    def reference(self) -> Reference:
        self.drive(self.inputs, self.wiring.inputs)
        self.add(self.top.body)
        ports = [each for side in self.ports.values() for each in side]
        rising = [x.name for x in ports if x.type.fixedRange.left < x.type.fixedRange.right]
        roots = []
        for port in self.ports["Out"]:
            self.line = self.sources.getLineNumber(port.location)
            roots += self.wires(self.names(port))
        return Reference(self.wiring.netlist(self.outputs, roots, True), None, tuple(rising))

    def fault(self, cause: str) -> InputError:
        return InputError(f"line {self.line}: {cause}")

    def refuse(self, part: Any) -> NoReturn:
        what = brief(" ".join(str(part.syntax or part.kind.name).split()))
        raise self.fault(f"{what} is not structural; synthesise it to gates and assignments first")

    def names(self, symbol: Any) -> list[str]:
        """Name the bits of a net."""
        kind, name = symbol.type, symbol.name
        if not kind.isSimpleBitVector or kind.bitWidth > MOST_INPUTS:
            raise self.fault(f"{brief(name)} must be a bit, or a bus of up to {MOST_INPUTS:,}")
        if symbol.hierarchicalPath not in self.port_paths:
            name = symbol.hierarchicalPath
        if kind.isScalar:
            return [name]
        left, right = kind.fixedRange.left, kind.fixedRange.right
        step = 1 if left >= right else -1
        return [f"{name}[{bit}]" for bit in range(right, left + step, step)]

    def wires(self, names: list[str]) -> Bus:
        return [self.wiring.wire(name, self.line) for name in names]

    def drive(self, names: list[str], bus: Bus) -> None:
        for name, signal in zip(names, bus, strict=True):
            self.wiring.drive(name, signal, self.line)

    def add(self, scope: Any) -> None:
        for member in scope:
            kind, self.line = member.kind.name, self.sources.getLineNumber(member.location)
            if kind == "ContinuousAssign" and not member.assignment.bad:
                self.drive(self.places(member.assignment.left), self.value(member.assignment.right))
            elif kind == "Net" and member.initializer:
                self.drive(self.names(member), self.value(member.initializer))
            elif kind == "Net" and member.netType.name in ("supply0", "supply1"):
                constant = self.wiring.leaves[int(member.netType.name[-1])]
                self.drive(names := self.names(member), [constant] * len(names))
            elif kind == "PrimitiveInstance":
                self.primitive(member)
            elif kind == "Instance":
                self.instance(member)
            elif kind in ("GenerateBlock", "GenerateBlockArray"):
                self.add(() if getattr(member, "isUninstantiated", False) else member)
            elif kind == "InstanceArray":
                raise self.fault("an array of instances cannot be read; use a generate loop")
            elif kind not in {*HARMLESS, "Net", "Variable"}:
                self.refuse(member)

    def primitive(self, gate: Any) -> None:
        name, ends, wiring = gate.primitiveType.name, list(gate.portConnections), self.wiring
        if name not in (*GATES, "not", "buf"):
            raise self.fault(f"the primitive {brief(name)} is not a gate of two-valued logic")
        count = 1 if name in GATES else len(ends) - 1
        operands = [self.value(each)[0] for each in ends[count:]]
        signal = wiring.joined(GATES.get(name, "and"), operands)
        if len(operands) == 2:
            signal = wiring.gate(OPCODES[name], *operands)
        elif "n" in name[:2] and name != "and":
            signal = ~signal
        for each in ends[:count]:
            self.drive(self.places(each.left)[:1], [signal])

    def instance(self, instance: Any) -> None:
        for connection in instance.portConnections:
            port, outer = connection.port, connection.expression
            if outer is None:
                continue
            if port.kind.name != "Port" or port.direction.name not in self.ports:
                raise self.fault(f"port {brief(port.name)} must be a plain input or output")
            names = self.names(port.internalSymbol or self.refuse(port))
            if port.direction.name == "In":
                self.drive(names, self.value(outer))
            else:
                places = self.places(outer.left)
                self.drive(places, self.resized(self.wires(names), len(places), port.type.isSigned))
        self.add(instance.body)

    def resized(self, bus: Bus, width: int, is_signed: bool) -> Bus:
        return (bus + [bus[-1] if is_signed else self.wiring.false] * width)[:width]

    def constant(self, expression: Any) -> int | None:
        value = expression.eval(ast.EvalContext(self.top)).value
        if isinstance(value, pyslang.SVInt) and value.hasUnknown:
            raise self.fault("a constant has x or z in it; give don't-cares in a PLA or BLIF file")
        return int(value) if isinstance(value, pyslang.SVInt) else None

    def places(self, expression: Any) -> list[str]:
        """Name the bits of a net, of a part of one, or of several joined."""
        kind = expression.kind.name
        if kind == "NamedValue":
            return self.names(expression.symbol)
        if kind == "Concatenation":
            return [bit for each in list(expression.operands)[::-1] for bit in self.places(each)]
        if kind == "ElementSelect":
            left = right = self.constant(expression.selector)
        elif kind == "RangeSelect":
            left, right = self.constant(expression.left), self.constant(expression.right)
        else:
            self.refuse(expression)
        if left is None or right is None:
            self.refuse(expression)
        if kind == "RangeSelect" and (way := expression.selectionKind.name) != "Simple":
            right = left + (right - 1) * (1 if way == "IndexedUp" else -1)
        names, span = self.places(expression.value), expression.value.type.fixedRange
        if not all(span.containsPoint(each) for each in (left, right)):
            raise self.fault(f"{brief(str(expression.syntax).strip())} is outside its bus")
        low, high = sorted(map(span.translateIndex, (left, right)))
        return names[low : high + 1]

    def value(self, expression: Any) -> Bus:
        kind, width, wiring = expression.kind.name, expression.type.bitWidth, self.wiring
        if not 0 < width <= MOST_INPUTS:
            self.refuse(expression)
        if (constant := self.constant(expression)) is not None:
            return [wiring.leaves[constant >> at & 1] for at in range(width)]
        if kind == "Conversion":
            is_propagated = expression.conversionKind.name == "Propagated"
            is_signed = (expression if is_propagated else expression.operand).type.isSigned
            return self.resized(self.value(expression.operand), width, is_signed)
        if kind == "Concatenation":
            return [bit for each in list(expression.operands)[::-1] for bit in self.value(each)]
        if kind == "Replication":
            return list(islice(cycle(self.value(expression.concat)), width))
        if kind == "ConditionalOp":
            test = wiring.joined("or", self.value(expression.conditions[0].expr))
            pairs = zip(self.value(expression.left), self.value(expression.right), strict=True)
            return [wiring.gate(IF, test, *pair) for pair in pairs]
        if kind == "UnaryOp":
            return self.unary(expression, self.value(expression.operand))
        if kind != "BinaryOp":
            return self.wires(self.places(expression))
        spine = list(_left_spine(expression))  # a long sum of products is no deep nesting
        bus = self.value(spine[-1].left)
        for each in reversed(spine):
            bus = self.binary(each, bus, self.value(each.right))
        return bus

    def unary(self, expression: Any, bus: Bus) -> Bus:
        name = expression.op.name.removeprefix("Bitwise").lower().replace("logicalnot", "nor")
        if name == "not":
            return [~each for each in bus]
        signal = self.wiring.joined(GATES.get(name) or self.refuse(expression), bus)
        return [signal if name == GATES[name] else ~signal]

    def binary(self, expression: Any, a: Bus, b: Bus) -> Bus:
        name, wiring = expression.op.name, self.wiring
        if name in BITWISE:
            return list(map(BITWISE[name], a, b))
        if name == "BinaryXnor":
            return [wiring.gate(OPCODES["xnor"], *pair) for pair in zip(a, b, strict=True)]
        if name in ("LogicalAnd", "LogicalOr"):
            return [wiring.joined(name[7:].lower(), (wiring.joined("or", x) for x in (a, b)))]
        if name in ("Equality", "Inequality"):
            differs = wiring.joined("or", map(operator.xor, a, b))
            return [~differs if name == "Equality" else differs]
        if name in ("Add", "Subtract"):
            columns = [[x, y if name == "Add" else ~y] for x, y in zip(a, b, strict=True)]
            columns[0].append(wiring.leaves[name == "Subtract"])
            return wiring.summed(columns)
        if name != "Multiply":
            self.refuse(expression)
        return wiring.summed([[a[i] & b[k - i] for i in range(k + 1)] for k in range(len(a))])


def _left_spine(expression: Any) -> Iterator[Any]:
    while expression.kind.name == "BinaryOp":
        yield expression
        expression = expression.left
