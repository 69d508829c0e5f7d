"""Rows of results as text, JSON and CSV."""

import csv
import io
import json
import math
from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]
METRICS = {
    "psnr_before": "PSNR before",
    "psnr": "PSNR",
    "ssim_before": "SSIM before",
    "ssim": "SSIM",
    **{
        f"rmse_{region}{side}": f"RMSE {region}{side.replace('_', ' ')}"
        for region in ("flat", "edge", "textured")
        for side in ("_before", "")
    },
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def printable(text: str) -> str:
    """Text with its control characters and undecodable bytes spelt out, so that it stays one harmless line."""
    return "".join(
        c if c >= " " and not ("\x7f" <= c <= "\x9f" or "\ud800" <= c <= "\udfff") else ascii(c)[1:-1] for c in text
    )


def metrics_in(rows: Sequence[Row]) -> list[str]:
    return [name for name in METRICS if any(name in row for row in rows)]


def means(rows: Sequence[Row]) -> Row:
    """The mean of each metric over the images. Identical images have no finite PSNR, and are left out of its mean."""
    result: Row = {"psnr": None, "ssim": None}
    for name in metrics_in(rows):
        values = [row[name] for row in rows if row.get(name) is not None]
        finite = [value for value in values if math.isfinite(value)] or values
        result[name] = sum(finite) / len(finite) if finite else None
    return result


def figure(name: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.{4 if name.startswith('ssim') else 2}f}"


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Plain columns that are never wrapped or cut: the first to the left, the others to the right."""
    cells = [[printable(cell) for cell in line] for line in (header, *lines)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in cells
    )


def as_text(rows: Sequence[Row], title: str = "name", mean: bool = True) -> str:
    names, rows = metrics_in(rows), [row for row in rows if "psnr" in row]
    rows += [{"name": "mean", **means(rows)}] if mean and len(rows) > 1 else []
    lines = [[row["name"], *(figure(name, row.get(name)) for name in names)] for row in rows]
    return table([title, *(METRICS[name] for name in names)], lines)


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def as_json(value: Any) -> str:
    return json.dumps(_strict(value), allow_nan=False)


def _cell(value: Any) -> Any:
    value = "; ".join(value) if isinstance(value, list) else value
    return "'" + value if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def as_csv(rows: Sequence[Row]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return file.getvalue().encode(errors="backslashreplace")
