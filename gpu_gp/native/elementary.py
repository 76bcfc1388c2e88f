"""exp, log, pow, sin, cos and tanh as vector code, right to a few units in the last place.

LLVM's own would call the C library once for each number. Each function here reduces its argument
to a small range, where a Taylor series reaches full precision.
"""

import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

from llvmlite import binding
from numba.core import cgutils
from numba.core.registry import cpu_target

from gpu_gp.native.lanes import FLOATS, Lanes, Strip
from gpu_gp.primitives import LIBRARY

_MULTIPLY_ADD = """
declare double @llvm.fma.f64(double, double, double)
define double @probe(double %a, double %b, double %c) {
  %result = call double @llvm.fma.f64(double %a, double %b, double %c)
  ret double %result
}
"""


@cache
def has_fma() -> bool:
    """Tell whether a fused multiply-add is one instruction, and not a call to the C library.

    LLVM is asked, since the answer depends on the CPU's name, its features and Numba's settings.
    """
    machine = cpu_target.target_context.codegen()._tm
    return not re.search(r"\b_?fma\b", machine.emit_assembly(binding.parse_assembly(_MULTIPLY_ADD)))


PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494")
LN2 = Fraction("0.693147180559945309417232121458176568075500134360255254120680")


class Format(NamedTuple):
    fraction_bits: int
    bias: int
    exp_terms: int
    log_terms: int
    sin_terms: int
    widest_angle: float  # that three parts of pi can reduce
    widest_unfused_angle: float  # that five can, on a CPU with no fused multiply-add


FORMATS = {32: Format(23, 127, 7, 4, 6, 1e5, 6e3), 64: Format(52, 1023, 13, 10, 10, 1e13, 1e8)}


def library(model: Lanes) -> dict[str, Callable[..., Lanes]]:
    """The functions that formulas call. Plain numbers become lanes like `model`."""
    return scalar_library(model) | {
        "exp": exp,
        "log": log,
        "log10": lambda x: log(x) * (1 / math.log(10)),
        "sin": partial(_wave, "sin"),
        "cos": partial(_wave, "cos"),
        "tanh": tanh,
        "pow": lambda base, exponent: power(model.like(base), model.like(exponent)),
    }


def scalar_library(model: Lanes) -> dict[str, Callable[..., Lanes]]:
    """The same through the C library, which compiles quicker where there is but one lane."""

    def call(name: str, first: Any, *others: Any) -> Lanes:
        return model.like(first).call(name, *others)

    def call_libm(name: str, argument: Any) -> Lanes:
        return model.like(argument).call_by_lane(name)

    in_llvm = {x: x for x in ("fabs", "sqrt", "exp", "log", "log10", "pow", "sin", "cos", "tanh")}
    in_llvm |= {"fmin": "minnum", "fmax": "maxnum"}
    functions: dict[str, Callable[..., Lanes]] = {x: partial(call_libm, x) for x in LIBRARY}
    functions["where"] = lambda test, yes, no: test.select(model.like(yes), model.like(no))
    return functions | {name: partial(call, own) for name, own in in_llvm.items()}


def exp(x: Lanes) -> Lanes:
    form = FORMATS[x.bits]
    furthest = (form.bias + form.fraction_bits + 4) * math.log(2)
    twos, rest = _exp_parts(_clamp(x, furthest))
    half = twos >> 1  # in two steps, so as to reach infinity and the subnormals
    return (rest + 1) * _power_of_two(half) * _power_of_two(twos - half)


def tanh(x: Lanes) -> Lanes:
    twos, rest = _exp_parts(_clamp(x, 20).call("fabs") * 2)
    scale = _power_of_two(twos)
    less_one = _multiply_add(rest, scale, scale - 1)
    return (less_one / (less_one + 2)).call("copysign", x)


def log(x: Lanes) -> Lanes:
    form = FORMATS[x.bits]
    is_subnormal, boost = x < 2.0 ** (1 - form.bias), form.fraction_bits + 1
    bits = is_subnormal.select(x * 2.0**boost, x).reinterpreted()
    twos = (bits - x.like(math.sqrt(0.5)).reinterpreted()) >> form.fraction_bits
    near_one = (bits - (twos << form.fraction_bits)).reinterpreted()
    count = twos.cast("sitofp", FLOATS[x.bits]) - is_subnormal.select(x.like(boost), x.like(0))
    ratio = (near_one - 1) / (near_one + 1)
    square = ratio * ratio
    series = _polynomial(square, [2 / (2 * n + 1) for n in range(form.log_terms + 1)])
    result = _multiply_add(count, math.log(2), ratio * series)
    special = (x == 0).select(x.like(-math.inf), (x < 0).select(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).select(result, special)


def _wave(name: str, x: Lanes) -> Lanes:
    """Wide angles are rare, so they take a branch: to float64, and from there to the C library."""
    form, phase = FORMATS[x.bits], 0.5 * (name == "cos")
    widest, parts = (form.widest_angle, 3) if has_fma() else (form.widest_unfused_angle, 5)
    turns, whole = _round(_multiply_add(x, 1 / math.pi, phase))
    angle = _reduce(x, turns - phase, PI, parts, count_bits=int(2 * widest / math.pi).bit_length())
    square = angle * angle
    terms = [(-1) ** n / math.factorial(2 * n + 1) for n in range(form.sin_terms + 1)]
    signed = (angle * _polynomial(square, terms)).reinterpreted() ^ whole << x.bits - 1
    is_wide = (x.call("fabs") > widest) & (x.call("fabs") < math.inf)
    return _except_where(
        is_wide,
        lambda: x.call(name) if x.bits == 64 else _wave(name, x.resized(64)).resized(32),
        signed.reinterpreted(),
    )


def power(base: Lanes, exponent: Lanes) -> Lanes:
    """In float32, by way of float64. That has nothing wider to work in, so it calls the library.

    Without a fused multiply-add the library is quicker in float32 too.
    """
    if base.bits == 64 or not has_fma():
        return base.call("pow", exponent)
    size = exp(log(base.call("fabs").resized(64)) * exponent.resized(64)).resized(32)
    is_whole, is_even = (x.call("floor") == x for x in (exponent, exponent * 0.5))
    of_negative = is_even.select(size, is_whole.select(-size, size.like(math.nan)))
    is_special = (base == 0) | ((base * exponent).call("fabs") == math.inf) | (exponent == 0)
    usual = (base < 0).select(of_negative, size)
    return _except_where(is_special, lambda: base.call("pow", exponent), usual)


def _except_where(is_rare: Lanes, rare: Callable[[], Lanes], usual: Lanes) -> Lanes:
    builder, kind = usual.builder, usual.value.type
    result = Strip(builder, cgutils.alloca_once(builder, kind), kind)
    result.store(usual)
    with builder.if_then(is_rare.any(), likely=False):
        result.store(is_rare.select(rare(), usual))
    return result.load()


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(x) is 2^twos * (1 + rest)."""
    count, twos = _round(x * (1 / math.log(2)))
    small = _reduce(x, count, LN2, 2, count_bits=FORMATS[x.bits].bias.bit_length() + 1)
    terms = [1 / math.factorial(n + 1) for n in range(FORMATS[x.bits].exp_terms)]
    return twos, small * _polynomial(small, terms)


def _round(x: Lanes) -> tuple[Lanes, Lanes]:
    """The nearest whole number, as a float and as an integer."""
    shifter = x.like(1.5 * 2.0 ** FORMATS[x.bits].fraction_bits)
    shifted = x + shifter
    return shifted - shifter, shifted.reinterpreted() - shifter.reinterpreted()


def _multiply_add(x: Lanes, factor: Lanes | float, addend: Lanes | float) -> Lanes:
    product_and_sum: Lanes = x.call("fma", factor, addend) if has_fma() else x * factor + addend
    return product_and_sum


def _reduce(x: Lanes, count: Lanes, period: Fraction, parts: int, count_bits: int) -> Lanes:
    """x - count * period, with the period as a sum of floats.

    A product that is not fused is exact only if its part leaves room for the count's bits (Cody
    and Waite, 1980).
    """
    precision = FORMATS[x.bits].fraction_bits + 1
    for number in range(1, parts + 1):
        bits = precision if has_fma() or number == parts else precision - count_bits
        unit = Fraction(2) ** (math.frexp(period)[1] - bits)
        part = round(period / unit) * unit
        x, period = _multiply_add(count, -float(part), x), period - part
    return x


def _polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _multiply_add(result, x, coefficient)
    return result


def _power_of_two(twos: Lanes) -> Lanes:
    form = FORMATS[twos.bits]
    return ((twos + form.bias) << form.fraction_bits).reinterpreted()


def _clamp(x: Lanes, bound: float) -> Lanes:
    """NaN stays."""
    x = (x > bound).select(x.like(bound), x)
    return (x < -bound).select(x.like(-bound), x)
