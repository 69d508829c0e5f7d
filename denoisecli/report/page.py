"""The self-contained HTML report."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from denoisecli.report.preview import Preview
from denoisecli.report.results import METRICS, Row, figure, means, metrics_in, printable

_TEXT_COLUMNS = {"status": "Status", "sigma": "σ", "error": "Cause"}


def _text(value: object) -> str:
    return escape(printable("" if value is None else str(value)))


def _table(rows: Sequence[Row]) -> str:
    texts = {"name": "Name"} | {key: title for key, title in _TEXT_COLUMNS.items() if any(r.get(key) for r in rows)}
    metrics = metrics_in(rows)

    def line(row: Row) -> str:
        cells = [f"<td>{_text(row.get(key))}</td>" for key in texts]
        cells += [f'<td class="number">{figure(name, row.get(name))}</td>' for name in metrics]
        return f"<tr>{''.join(cells)}</tr>"

    head = "".join(f"<th><button>{title}</button></th>" for title in texts.values())
    head += "".join(f'<th class="number"><button>{METRICS[name]}</button></th>' for name in metrics)
    foot = line({"name": "mean", **means(rows)}) if metrics and len(rows) > 1 else ""
    return (
        f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(map(line, rows))}</tbody><tfoot>{foot}</tfoot></table>"
    )


def _section(preview: Preview, sides: tuple[str, str, str]) -> str:
    captions = (f"{sides[0]}, 1:1", f"{sides[1]}, 1:1", f"{sides[2]} ×{preview.gain:g}")
    crops = "".join(
        f'<figure><img src="{address}" alt=""><figcaption>{caption}</figcaption></figure>'
        for crop in preview.crops
        for address, caption in zip(crop, captions, strict=True)
    )
    return f"""<section><h2>{_text(preview.name)}</h2><div class="views"><figure><div class="slider">
<img src="{preview.after}" alt="{sides[1]}"><img class="before" src="{preview.before}" alt="{sides[0]}">
<input type="range" value="50" step="0.1" aria-label="Divider"></div>
<figcaption>{sides[0]} on the left, {sides[1].lower()} on the right. Drag to compare.</figcaption></figure>
<div class="crops">{crops}</div></div></section>"""


def as_html(summary: str, rows: Sequence[Row], previews: Sequence[Preview], denoised: bool = True) -> bytes:
    sides = ("Before", "After", "Removed noise") if denoised else ("Image", "Reference", "Difference")
    if len(previews) < len(rows):
        summary += f". Pictures are shown for {len(previews)} of {len(rows)} images."
    template = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    sections = "\n".join(_section(preview, sides) for preview in previews)
    return template.substitute(summary=_text(summary), table=_table(rows), sections=sections).encode()
