"""The record of which files denoise wrote, and from what: one small file for each output.

A record is written just before its output takes its place, and remembers the output that stood there. So a
kill at any moment leaves no file of ours looking foreign, and no stale one looking current.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoisecli import atomic
from denoisecli.cache import cache_folder
from denoisecli.errors import ImageError

FORMAT_VERSION = 1
Mark = dict[str, Any]


def _stamp(path: Path, changes: bool) -> list[int]:
    """Inputs count the time of their last change too, which no program can set. An output's moves as it is renamed."""
    status = os.stat(path)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns if changes else 0]


def mark(path: Path, is_input: bool = False) -> Mark:
    return {"stamp": _stamp(path, is_input), "sha256": atomic.file_digest(path)}


def _matches(path: Path, known: Mark | None, is_input: bool, thorough: bool) -> bool:
    if known is None:
        return False
    stamp = _stamp(path, is_input)
    return stamp == known["stamp"] or (
        thorough and stamp[0] == known["stamp"][0] and atomic.file_digest(path) == known["sha256"]
    )


@dataclass(frozen=True, slots=True)
class Ledger:
    folder: Path

    @classmethod
    def personal(cls) -> "Ledger":
        """For outputs outside a batch, which are known by their absolute paths."""
        return cls(cache_folder() / "written")

    @staticmethod
    def file_name(key: str) -> str:
        return f"{atomic.name_key(key)}.json"

    def _read(self, key: str) -> dict[str, Any]:
        try:
            with open(os.path.join(self.folder, self.file_name(key)), "rb", buffering=0) as file:
                record = json.loads(file.read())
            version = int(record["format"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}
        if version > FORMAT_VERSION:
            raise ImageError(f"its record has format {version}, which needs a newer denoise", key)
        return record

    def is_current(self, key: str, target: Path, source: Path, recipe: dict[str, Any], thorough: bool = True) -> bool:
        """Whether `target` was made from `source` as it is now. Without `thorough`, no file's content is read."""
        record = self._read(key)
        try:
            return (
                record.get("recipe") == recipe
                and _matches(target, record.get("output"), False, thorough)
                and _matches(source, record.get("input"), True, thorough)
            )
        except OSError:
            return False

    def claim(self, key: str, target: Path, overwrite: bool) -> Mark | None:
        """The mark of our own earlier output at `target`, if that is what stands there. Another's file is refused."""
        if not os.path.lexists(target):
            return None
        record = self._read(key)
        for which in ("output", "earlier"):
            if target.is_file() and _matches(target, record.get(which), False, True):
                return record[which]
        if not overwrite:
            raise ImageError("exists, and is not as denoise wrote it; --overwrite replaces it", target)
        return None

    def record(self, key: str, finished: Path, earlier: Mark | None, **origin: Any) -> None:
        record = {"format": FORMAT_VERSION, "name": key, **origin, "output": mark(finished), "earlier": earlier}
        atomic.write_bytes(self.folder / self.file_name(key), json.dumps(record).encode())
