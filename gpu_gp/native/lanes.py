"""Vectors of floats for compiled code, written as Python that emits LLVM.

Arithmetic on `Lanes` runs once, while Numba compiles, and leaves instructions behind. So a
formula that NumPy evaluates on arrays becomes vector code here.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpu_gp.native.intrinsics import intrinsic

LANES = 32  # every row of numbers is padded to a multiple of this
FLOATS = {32: ir.FloatType(), 64: ir.DoubleType()}


def element_of(dtype: Any) -> Any:
    """LLVM's type for one of Numba's."""
    return ir.IntType(64) if dtype == types.int64 else FLOATS[dtype.bitwidth]


@dataclass(eq=False)
class Lanes:
    """Floats, whole numbers of the same width, or the results of comparisons."""

    builder: Any
    value: Any

    @classmethod
    def repeating(cls, builder: Any, scalar: Any, count: int) -> "Lanes":
        empty = ir.VectorType(scalar.type, count)(ir.Undefined)
        first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, count)(None)
        return cls(builder, builder.shuffle_vector(first, first, everywhere))

    @property
    def bits(self) -> int:
        element = self.value.type.element
        return int(getattr(element, "width", 32 if element == FLOATS[32] else 64))

    @property
    def is_float(self) -> bool:
        return not isinstance(self.value.type.element, ir.IntType)

    def like(self, other: "Lanes | float") -> "Lanes":
        if isinstance(other, Lanes):
            return other
        scalar = self.value.type.element(float(other) if self.is_float else other)
        return self.repeating(self.builder, scalar, self.value.type.count)

    def cast(self, instruction: str, element: Any) -> "Lanes":
        kind = ir.VectorType(element, self.value.type.count)
        return Lanes(self.builder, getattr(self.builder, instruction)(self.value, kind))

    def resized(self, bits: int) -> "Lanes":
        """As floats."""
        widening = "fpext" if bits > self.bits else "fptrunc"
        return self.cast(widening if self.is_float else "sitofp", FLOATS[bits])

    def reinterpreted(self) -> "Lanes":
        """Floats as their bits, or the reverse."""
        return self.cast("bitcast", ir.IntType(self.bits) if self.is_float else FLOATS[self.bits])

    def call(self, name: str, *others: "Lanes | float") -> "Lanes":
        """One of LLVM's own functions on floats."""
        values, kind = [self.like(x).value for x in (self, *others)], self.value.type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(kind, [kind] * len(values)),
            f"llvm.{name}.v{kind.count}f{self.bits}",
        )
        return Lanes(self.builder, self.builder.call(function, values))

    def call_by_lane(self, name: str) -> "Lanes":
        """Apply a function of the C library to each lane in turn."""
        builder, element = self.builder, self.value.type.element
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(element, [element]),
            f"{name}f" if self.bits == 32 else name,
        )
        whole = cgutils.alloca_once_value(builder, self.value)
        first = builder.bitcast(whole, element.as_pointer())
        with steps(builder, cgutils.intp_t(self.value.type.count), 1) as at:
            lane = builder.gep(first, [at])
            builder.store(builder.call(function, [builder.load(lane)]), lane)
        return Lanes(builder, builder.load(whole))

    def select(self, yes: "Lanes", no: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.select(self.value, yes.value, no.value))

    def any(self) -> Any:
        mask = self.builder.bitcast(self.value, ir.IntType(self.value.type.count))
        return self.builder.icmp_unsigned("!=", mask, mask.type(0))

    def total(self) -> Any:
        """Added pairwise, so in the same order on every CPU."""
        lanes = self
        while (half := lanes.value.type.count // 2) > 0:
            lanes = lanes._part(0, half) + lanes._part(half, half)
        return self.builder.extract_element(lanes.value, cgutils.int32_t(0))

    def _part(self, first: int, count: int) -> "Lanes":
        picks = ir.VectorType(cgutils.int32_t, count)(list(range(first, first + count)))
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, self.value, picks))

    def _operate(self, instruction: str, other: "Lanes | float") -> "Lanes":
        emit = getattr(self.builder, "f" * self.is_float + instruction)
        return Lanes(self.builder, emit(self.value, self.like(other).value))

    def _reflect(self, instruction: str, other: float) -> "Lanes":
        return self.like(other)._operate(instruction, self)

    def _compare(self, relation: str, other: "Lanes | float") -> "Lanes":
        emit = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        emit = emit if self.is_float else self.builder.icmp_signed
        return Lanes(self.builder, emit(relation, self.value, self.like(other).value))

    def __neg__(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.value))

    __add__ = __radd__ = partialmethod(_operate, "add")
    __mul__ = __rmul__ = partialmethod(_operate, "mul")
    __sub__, __rsub__ = partialmethod(_operate, "sub"), partialmethod(_reflect, "sub")
    __truediv__, __rtruediv__ = partialmethod(_operate, "div"), partialmethod(_reflect, "div")
    __and__, __or__ = partialmethod(_operate, "and_"), partialmethod(_operate, "or_")
    __xor__ = partialmethod(_operate, "xor")
    __lshift__, __rshift__ = partialmethod(_operate, "shl"), partialmethod(_operate, "ashr")
    __lt__, __le__ = partialmethod(_compare, "<"), partialmethod(_compare, "<=")
    __gt__, __ge__ = partialmethod(_compare, ">"), partialmethod(_compare, ">=")
    __eq__: Any = partialmethod(_compare, "==")
    __ne__: Any = partialmethod(_compare, "!=")


@dataclass
class Strip:
    """The part of a row that one turn of a loop works on."""

    builder: Any
    pointer: Any
    kind: Any

    def load(self) -> Lanes:
        return Lanes(self.builder, self.builder.load(self.pointer, typ=self.kind, align=4))

    def store(self, lanes: Lanes) -> None:
        pointer = self.builder.bitcast(self.pointer, self.kind.as_pointer())
        self.builder.store(lanes.value, pointer, align=4)


class BitStrip(Strip):
    """The part of a column of bits that one turn of a loop works on, as comparisons' results."""

    def load(self) -> Lanes:
        word = self.builder.load(self.pointer, typ=ir.IntType(self.kind.count), align=1)
        return Lanes(self.builder, self.builder.bitcast(word, self.kind))

    def store(self, lanes: Lanes) -> None:
        word = self.builder.bitcast(lanes.value, ir.IntType(self.kind.count))
        self.builder.store(
            word, self.builder.bitcast(self.pointer, word.type.as_pointer()), align=1
        )


@contextmanager
def steps(builder: Any, stop: Any, step: int) -> Iterator[Any]:
    with cgutils.for_range_slice(builder, stop.type(0), stop, stop.type(step)) as (at, _):
        yield at


def branches(builder: Any, choice: Any, count: int) -> Iterator[int]:
    """What the caller emits for each number runs when `choice` is that number."""
    done = builder.append_basic_block()
    switch = builder.switch(choice, done)
    for number in range(count):
        switch.add_case(choice.type(number), block := builder.append_basic_block())
        builder.position_at_end(block)
        yield number
        builder.branch(done)
    builder.position_at_end(done)


def loop_of(
    bodies: Sequence[Callable[..., Any]], sums: int = 0, lanes: int = LANES, bits: int = 64
) -> Callable[..., Any]:
    """`loop(choice, count, arguments)` runs one of `bodies` along `count` elements of some rows.

    A body gets a `Strip` for each row and `Lanes` for each float; a row of uint64 is a column of
    bits. It returns `sums` pairs of factors, and the loop returns the sum of each pair's products,
    as floats of so many `bits`.
    """

    def definition(typing: Any, choice: Any, count: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def argument(kind: Any, value: Any, at: Any) -> Lanes | Strip:
                if not isinstance(kind, types.Array):
                    return Lanes.repeating(builder, value, lanes)
                first = context.make_array(kind)(context, builder, value).data
                if kind.dtype == types.uint64:
                    byte = cgutils.pointer_add(builder, first, builder.lshr(at, at.type(3)))
                    return BitStrip(builder, byte, ir.VectorType(ir.IntType(1), lanes))
                pointer = builder.gep(first, [at])
                return Strip(builder, pointer, ir.VectorType(element_of(kind.dtype), lanes))

            wide = ir.VectorType(FLOATS[bits], lanes)
            cells = [cgutils.alloca_once_value(builder, wide(None)) for _ in range(sums)]
            totals = [Strip(builder, cell, wide) for cell in cells]
            given = list(zip(arguments, cgutils.unpack_tuple(builder, values[2]), strict=True))
            for number in branches(builder, values[0], len(bodies)):
                with steps(builder, values[1], lanes) as at:
                    pairs = bodies[number](*(argument(*each, at) for each in given)) or ()
                    for total, (one, other) in zip(totals, pairs, strict=True):
                        total.store(one.call("fmuladd", other, total.load()))
            found = [total.load().total() for total in totals]
            return context.make_tuple(builder, signature.return_type, found)

        result = types.Tuple([types.float64 if bits == 64 else types.float32] * sums)
        return result(types.intp, types.intp, arguments), emit

    return intrinsic(definition)


def _quotient(a: Lanes, b: Lanes) -> Lanes:
    """The CPU traps on dividing by 0, and on the most negative number by -1."""
    safe = ((b == 0) | (b == -1)).select(b.like(1), b)
    is_negation: Lanes = b == -1
    return is_negation.select(0 - a, Lanes(a.builder, a.builder.sdiv(a.value, safe.value)))


INTEGER_LIBRARY = {"quotient": _quotient, "magnitude": lambda a: (a < 0).select(0 - a, a)}
