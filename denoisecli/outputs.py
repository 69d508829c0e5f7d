"""Where a single file may be written."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from denoisecli import atomic
from denoisecli.errors import UsageError
from denoisecli.ledger import Ledger


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def protect(inputs: Iterable[Path], targets: Iterable[Path]) -> None:
    """Refuse to write over an input, under whatever name."""
    existing = {identity: target for target in targets if (identity := _identity(target))}
    for path in inputs if existing else ():
        if target := existing.get(_identity(path)):  # type: ignore[arg-type]
            raise UsageError(f"{target} is an input, and an input is never written over")


class Output:
    """A file that may replace an earlier one of ours. Another's file is refused at once, unless `overwrite`."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self._key, self._ledger = path, os.path.abspath(path), Ledger.personal()
        self._earlier = self._ledger.claim(self._key, path, overwrite)

    def finished(self, partial: Path) -> None:
        with suppress(OSError):  # without a record, the next run asks for --overwrite
            self._ledger.record(self._key, partial, self._earlier)

    def write(self, content: bytes) -> None:
        with atomic.replacing(self.path) as partial:
            partial.write_bytes(content)
            self.finished(partial)
