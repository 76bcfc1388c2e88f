"""A kernel's source: a preamble rendered from the primitives, then the files in kernels/."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpu_gp.losses import LOSSES
from gpu_gp.primitives import DIV, ON_INTEGERS, OPERATIONS, opcode_mask
from gpu_gp.programs.packed import (
    BOOLEAN_OPCODES,
    DIFFERENCE_STEPS,
    FIRST_CONSTANT,
    LEAST_PERTURBED,
    MOST_COLUMNS,
    NUMERIC_OPCODES,
    RUNNING,
    SLOTS,
)
from gpu_gp.programs.tokens import FIRST_LEAF

LANES = 32
TILE_BYTES, NARROW_TILE_BYTES = 1024, 512  # of each column that a warp takes at a time
TYPES = {"float32": "float", "float64": "double"}
TYPES |= dict.fromkeys(["uint64", "int64"], "unsigned long long")  # signed overflow is undefined


# On numbers, an operation that no program uses still costs tests and registers, so a kernel holds
# the first of these sets that will do.
_ARITHMETIC = opcode_mask("copy", "add", "sub", "mul", "div")
_COMMON = _ARITHMETIC | opcode_mask("square", "sqrt", "exp", "log", "sin", "cos")
_NUMERIC_SETS = _ARITHMETIC, _COMMON, NUMERIC_OPCODES


class Variant(NamedTuple):
    dtype: str  # among TYPES
    # ERRORS, MATCHES, OUTPUTS or VOTES on bits; LOSSES, OUTPUTS or NORMAL_EQUATIONS on numbers.
    result: str
    opcodes: int  # a bit mask
    loss: int = 0  # its code
    parameter: float = 0.0  # of the loss
    tile_bytes: int = TILE_BYTES

    @property
    def functions(self) -> list[str]:
        """The names of its entry points."""
        further = {"NORMAL_EQUATIONS": ["merge_chunks"], "VOTES": ["score_rows", "sum_pairs"]}
        return ["evaluate", *further.get(self.result, [])]

    def rounded_up(self) -> "Variant":
        """Return the variant to compile, with enough operations for many calls."""
        if self.dtype == "uint64":
            return self._replace(opcodes=BOOLEAN_OPCODES)
        if self.dtype == "int64":
            return self._replace(opcodes=opcode_mask(*ON_INTEGERS))
        sets = _NUMERIC_SETS[-1:] if self.result == "NORMAL_EQUATIONS" else _NUMERIC_SETS
        return self._replace(opcodes=next(each for each in sets if not self.opcodes & ~each))


@cache
def kernel_source(variant: Variant) -> str:
    """One joined text, since CuPy's cache would miss a change to an included file."""
    arities, is_numeric = [operation.arity for operation in OPERATIONS], variant.dtype != "uint64"
    loss = list(LOSSES.values())[variant.loss]
    definitions = {
        variant.result: 1,
        "IS_NUMERIC": int(is_numeric),
        "IS_INTEGER": int(variant.dtype == "int64"),
        "DIV": DIV,
        "LANES": LANES,
        "TILE_BYTES": variant.tile_bytes,
        "SLOTS": SLOTS,
        "RUNNING": RUNNING,
        "FIRST_LEAF": FIRST_LEAF,
        "FIRST_CONSTANT": FIRST_CONSTANT,
        "FIRST_BINARY": arities.index(2),
        "FIRST_TERNARY": arities.index(3),
        "UNARY(X)": _operations(1, variant),
        "BINARY(X)": _operations(2, variant),
        "TERNARY(X)": _operations(3, variant),
        "MOST_COLUMNS": MOST_COLUMNS,
        "DIFFERENCE_STEP": DIFFERENCE_STEPS[4 if variant.dtype == "float32" else 8],
        "LEAST_PERTURBED": LEAST_PERTURBED,
        **{
            f"LOSS_{part}": formula.replace("parameter", repr(variant.parameter))
            for part, formula in zip(("VALUE", "WEIGHT", "RESIDUAL"), loss.formulas, strict=True)
        },
    }
    files = ["interpreter.cu", "numbers.cu" if is_numeric else "bits.cu"]
    if variant.result == "VOTES":
        files.append("votes.cu")
    preamble = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    preamble += f"typedef {TYPES[variant.dtype]} T;\n"
    return preamble + "".join((_kernels_folder() / file).read_text("utf-8") for file in files)


def _operations(arity: int, variant: Variant) -> str:
    return " ".join(
        f"X({opcode}, {operation.in_terms_of(variant.dtype)})"
        for opcode, operation in enumerate(OPERATIONS)
        if operation.arity == arity and variant.opcodes >> opcode & 1
    )


def _kernels_folder() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"
