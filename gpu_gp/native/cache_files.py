"""The files of the compile cache, which any number of processes may read and write at once."""

import hashlib
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path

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
