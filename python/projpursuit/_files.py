"""Atomic file writes."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a sibling temporary file, which replaces `path` if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the output directory {str(target.parent)!r} does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"{str(target)!r} exists and is not a regular file")
    temporary_path = target.with_name(f".projpursuit-{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                temporary_path.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
