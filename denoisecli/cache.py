"""Things that are slow to make and safe to lose."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

from denoisecli import atomic


def cache_folder() -> Path:
    return Path(os.environ.get("DENOISE_CACHE") or platformdirs.user_cache_path("denoise"))


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4) + len(content).to_bytes(8)


def cached(key: tuple[object, ...], make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key. It is made again if it is damaged, and each time if it cannot be kept."""
    path = cache_folder() / "graphs" / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:12] == _checksum(content := stored[12:]):
            return content
    content = make()
    with suppress(OSError):
        atomic.write_bytes(path, _checksum(content) + content)
    return content
