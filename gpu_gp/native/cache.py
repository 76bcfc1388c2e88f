"""Numba's disk cache, keyed on all of our sources.

Numba's own key covers one file, so it returns stale code after an edit to a callee elsewhere,
and it fails at import when no folder is writable.
"""

import hashlib
import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching


@cache
def cache_folder() -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("GPU_GP_CACHE_DIR") or platformdirs.user_cache_dir("gpu-gp")
    return Path(root, digest.hexdigest()[:16])


@cache
def _announce() -> None:
    logging.getLogger(__name__).info(
        "Compiling for this CPU, which takes a few seconds; later runs load it from %s",
        cache_folder().parent,
    )


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder())


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class SourcesCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs a compile, never the run."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads the whole compiler, 0.1 s that finished code does not need.
        try:
            loaded = self._load_overload(signature, context)
        except Exception:
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)
