"""The kernel's source: a preamble rendered from the primitives, then kernels/interpreter.cu."""

from functools import cache
from pathlib import Path

from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.packed import RUNNING, SLOTS
from gpu_gp.programs.tokens import FIRST_LEAF

KERNEL_NAME = "evaluate"
LANES = 32
TILE_WORDS = 128


@cache
def kernel_source(keep_outputs: bool) -> str:
    """One joined text, since CuPy's cache would miss a change to an included file."""
    arities = [operation.arity for operation in OPERATIONS]
    definitions = {
        "KEEP_OUTPUTS": int(keep_outputs),
        "LANES": LANES,
        "TILE_WORDS": TILE_WORDS,
        "SLOTS": SLOTS,
        "RUNNING": RUNNING,
        "FIRST_LEAF": FIRST_LEAF,
        "FIRST_BINARY": arities.index(2),
        "FIRST_TERNARY": arities.index(3),
        "UNARY(X)": _operations(1),
        "BINARY(X)": _operations(2),
        "TERNARY(X)": _operations(3),
    }
    preamble = "".join(f"#define {name} {value}\n" for name, value in definitions.items())
    return preamble + (_kernels_folder() / "interpreter.cu").read_text(encoding="utf-8")


def _operations(arity: int) -> str:
    return " ".join(
        f"X({opcode}, {operation.formula})"
        for opcode, operation in enumerate(OPERATIONS)
        if operation.arity == arity
    )


def _kernels_folder() -> Path:
    """Inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "kernels" if (package / "kernels").is_dir() else package.parent / "kernels"
