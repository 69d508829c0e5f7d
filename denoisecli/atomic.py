"""Files that appear whole or not at all."""

import errno
import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = re.compile(r"\.denoise-([0-9a-f]{16})-[0-9a-f]{8}\.partial")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def name_key(name: str) -> str:
    """A short fixed-length stand-in for a file name, so that long names still fit."""
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def partial_key(name: str) -> str | None:
    """The `name_key` of the file that this temporary file was to become, if it is one."""
    match = _PARTIAL.fullmatch(name)
    return match[1] if match else None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block ends without error."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".denoise-{name_key(path.name)}-{os.urandom(4).hex()}.partial")
    try:
        partial.touch(exist_ok=False)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        if error.strerror and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
