"""What the CPU that Numba compiles for can do."""

import re
from functools import cache

from llvmlite import binding
from numba.core.registry import cpu_target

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
