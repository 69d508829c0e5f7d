"""Messages and progress, on stderr."""

import sys
import time
from typing import Any

from denoisecli.report.results import printable

_BAR_DELAY = 0.7
_LINE_EVERY = 5.0


def say(message: str, quiet: bool = False) -> None:
    if not quiet:
        print(("\r\x1b[K" if sys.stderr.isatty() else "") + printable(message), file=sys.stderr, flush=True)


class Meter:
    """Progress with rate and time left: a bar on a terminal, a plain line now and then elsewhere."""

    def __init__(self, unit: str, quiet: bool) -> None:
        self._unit, self._quiet = unit, quiet
        self._began = self._shown = time.monotonic()
        self._first: float | None = None
        self._bar: Any = None

    def update(self, done: float, total: float, detail: str = "") -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        self._first = done if self._first is None else self._first
        if self._quiet or (self._bar is None and now - self._shown < (_BAR_DELAY if terminal else _LINE_EVERY)):
            return
        from tqdm import tqdm

        count = "{n}/{total}{unit}" if isinstance(done, int) else "{percentage:.0f}%"
        style = count + " [{elapsed}, {remaining} left, {rate_noinv_fmt}{postfix}]"
        if not terminal:
            self._shown, options = now, {"unit": f" {self._unit}", "postfix": detail, "initial": self._first}
            say(tqdm.format_meter(done, total, now - self._began, bar_format=style, **options))
            return
        if self._bar is None:
            self._bar = tqdm(total=total, initial=done, unit=f" {self._unit}", leave=False, bar_format="{bar} " + style)
        self._bar.set_postfix_str(detail, refresh=False)
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
