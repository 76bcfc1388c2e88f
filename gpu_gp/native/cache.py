"""A disk cache of compiled functions, keyed on all of our sources.

Numba's own key covers one file, so it returns stale code after an edit to a callee elsewhere. It
numbers its files in an index that nothing locks, so two processes can file one signature's code
under another. It also loads damaged code unchecked, and fails when no folder is writable.
Any number of processes may read and write this one at once.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult

KEPT_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_OUR_FOLDER = re.compile(r"[0-9a-f]{16}")
# Earlier versions kept Numba's own index and data files.
_OUR_FILE = re.compile(
    r"(.+-[0-9a-f]{32}\.code|.+\.py3\d+\w*(\.nbi|\.\d+\.nbc))(\.tmp\.[0-9a-f]+)?"
)


def entry_path(folder: Path, label: str, key: str) -> Path:
    """Name a file by a digest of its key, so that no two keys ever share one."""
    return folder / f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.code"


def write_entry(path: Path, content: bytes) -> None:
    """Write a checksum and the content, so that a reader finds the whole file or none."""
    draft = path.with_name(f"{path.name}.tmp.{uuid.uuid4().hex}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(_checksum(path, content) + content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_entry(path: Path) -> bytes | None:
    """Return what was written under this name, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if checksum == _checksum(path, content) else None


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def remove_unused_folders(root: Path) -> None:
    """Remove each version's folder that holds only our files and has lain unused for 30 days."""
    with suppress(OSError):
        for folder in root.iterdir():
            with suppress(OSError):  # it is another user's, or another process is removing it
                if _OUR_FOLDER.fullmatch(folder.name) and not folder.is_symlink():
                    _remove_if_unused(folder)


def _remove_if_unused(folder: Path) -> None:
    files = list(folder.iterdir())
    if not files or not all(_OUR_FILE.fullmatch(file.name) for file in files):
        return
    # A run touches its folder. Earlier versions did not, but they read their files.
    last_used = max(folder.stat().st_mtime, *(file.stat().st_atime for file in files))
    if time.time() - last_used > KEPT_SECONDS:
        for file in files:
            file.unlink()
        folder.rmdir()


_PACKAGE = Path(__file__).parents[1]


@cache
def cache_folder() -> Path | None:
    """Return this version's folder and mark it as in use. A user with no home folder has none."""
    try:
        root = os.environ.get("GPU_GP_CACHE_DIR") or platformdirs.user_cache_dir("gpu-gp")
    except RuntimeError:
        return None
    tools = numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(tools).encode())
    for source in sorted(_PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = Path(root, digest.hexdigest()[:16])
    with suppress(OSError):
        os.utime(folder)
    return folder


def is_writable() -> bool:
    """Tell whether code that is compiled now will be kept."""
    folder = cache_folder()
    return folder is not None and os.access(folder, os.W_OK)


@cache
def _prepare_to_compile() -> None:
    """Say why the user must wait, and tidy up now, which spares a warm start that work."""
    outlook = "set GPU_GP_CACHE_DIR to a writable folder to spare later runs the wait"
    if folder := cache_folder():
        remove_unused_folders(folder.parent)
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
        if is_writable():
            outlook = f"later runs load it from {folder.parent}"
    logging.getLogger(__name__).info(
        "Compiling for this CPU, which takes a few seconds; %s", outlook
    )


class SourcesCache(caching.NullCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs a compile, never the run."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            if (path := self._path(signature, context.codegen())) and (saved := read_entry(path)):
                types, parts = pickle.loads(saved)
                if types == signature:  # two classes of named tuple may print alike
                    return CompileResult._rebuild(context, *parts)
        _prepare_to_compile()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # those are addresses in this process
            return
        with suppress(Exception):
            if path := self._path(signature, result.codegen):
                write_entry(path, serialize.dumps((signature, result._reduce())))

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        if (folder := cache_folder()) is None:
            return None
        function, code = self._function, self._function.__code__
        key = (
            (function.__module__, function.__qualname__, code.co_firstlineno),
            Path(code.co_filename).read_bytes(),  # it may lie outside the package
            [serialize.dumps(cell.cell_contents) for cell in function.__closure__ or ()],
            signature,
            codegen.magic_tuple(),  # the CPU and its features
            (sys.implementation.cache_tag, getattr(sys, "abiflags", "")),
        )
        return entry_path(folder, function.__name__, repr(key))
