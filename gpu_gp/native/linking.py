"""Compiling a function only as far as its callers need.

Numba would optimise each inlined function and make machine code of it, which nothing ever runs,
and do so again inside every caller. That is a quarter of a first run's wait.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> "_ForLinking":
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Only code that handles Python objects reads one."""

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class LinkOnly(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, _ForLinking(target.codegen(), "inlined"), *others)
